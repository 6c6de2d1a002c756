# Where the imitator is unsure of its teacher's call, it comes to prefer the one that costs less.
env: bridge
env_options: {deals: fresh, reward: none}
start: runs/bridge-finished
steps: 700000
num_envs: 1024
algorithm:
  kind: branching
  learning_rate: {kind: linear, start: 0.0004, end: 0.0}
  optimiser: {kind: soap, every: 10}
  entropy_weight: 0.0
  magnet_weight: 0.4
  floor: 0.15
  copies: 1
  match_every: null
