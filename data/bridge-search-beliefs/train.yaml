env: bridge
env_options: {deals: fresh, reward: none, privileged: true}
teacher: bridge
steps: 7200000
seed: 0
num_envs: 1024
algorithm:
  kind: imitation
  rollout_steps: 16
  minibatch_size: 512
  learning_rate: {kind: linear, start: 0.002, end: 0.0}
  normalise_observations: false
  normalise_rewards: false
network:
  shared: true
  activation: relu
  embedders:
    observation: {kind: bidding, layers: [256]}
  middleware: {kind: dense, layers: [256, 256]}
  heads:
    cards: {kind: hidden-cards}
    evaluation: {kind: hand-evaluation}
