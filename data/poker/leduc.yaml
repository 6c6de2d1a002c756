env: leduc-poker
# The critic, and only the critic, also sees the hidden cards. That takes their luck out of the advantages.
env_options: {privileged: true}
steps: 50000000
num_envs: 2048
algorithm:
  kind: ppo
  rollout_steps: 12
  epochs: 1
  minibatch_size: 2048
  learning_rate: {kind: linear, start: 0.006}
  # Weight decay helps the network to treat the two suits alike.
  optimiser: {kind: adamw, betas: [0.9, 0.99], weight_decay: 0.1}
  max_gradient_norm: null
  discount: 1.0
  gae_lambda: 0.3
  # Nothing is normalised, so the entropy and magnet weights are in chips.
  normalise_advantages: false
  normalise_rewards: false
  entropy_weight: {kind: linear, start: 0.6, end: 0.28}
  magnet_weight: 1.0  # At 0.3, play still circles late in the run.
  magnet_rate: 0.03
network:
  activation: relu
  embedders:
    observation: {kind: vector, layers: [64], scale: 2.0, offset: -0.4}
  middleware: {kind: dense, layers: [64, 64]}
