env: connect-four
env_options: {opening: 24}
start: runs/connect-four-longer
teacher: search:32
steps: 560000
seed: 1
num_envs: 128
algorithm:
  kind: imitation
  rollout_steps: 32
  epochs: 3
  replay: {capacity: 200000}
  learning_rate: {kind: linear, start: 0.0002, end: 0.00001}
  discount: 1.0
  gae_lambda: 0.75
  value_weight: 1.0
  normalise_rewards: false
  search_detours: 0.0
