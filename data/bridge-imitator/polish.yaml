# SOAP learns the rare auctions that Adam left.
env: bridge
env_options: {reward: par, privileged: true}
start: bridge-imitator
teacher: natural
steps: 1800000
seed: 3
num_envs: 4096
algorithm:
  kind: imitation
  rollout_steps: 24
  minibatch_size: 2048
  optimiser: {kind: soap, every: 40}
  learning_rate: {kind: linear, start: 0.002, end: 0.0}
  discount: 1.0
  gae_lambda: 0.8
