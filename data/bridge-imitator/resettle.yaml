# settle.yaml once more, for longer: polishing has undone it.
env: bridge
env_options: {deals: fresh, reward: none}
start: runs/bridge-polished
steps: 2457600
num_envs: 2048
algorithm:
  kind: branching
  learning_rate: {kind: linear, start: 0.0008}
  optimiser: {kind: soap, every: 25}
  entropy_weight: 0.0
  magnet_weight: 0.45
  floor: 0.05
  self_play: 1.0
  copies: 1
  bfloat16: true  # Leave this out on a processor that lacks it.
  match_every: null
