# Each doubtful call is bid out beside the likeliest, on fresh deals with estimated tricks.
env: bridge
env_options: {deals: fresh, reward: none}
start: bridge
steps: 102236160
num_envs: 8192
save_every: 120
algorithm:
  kind: branching
  learning_rate: {kind: linear, start: 0.0018}
  optimiser: {kind: soap, every: 50}
  entropy_weight: {kind: linear, start: 0.15, end: 0.04}
  floor: 0.05
  self_play: 0.7
  copies: 16
  copy_every: 320
  bfloat16: true  # Leave this out on a processor that lacks it.
  match_every: 240
  match_deals: 20000
