# A short run from the PPO bidder, which leaves it near enough to the natural system to advise on it.
env: bridge
env_options: {deals: fresh, reward: none}
start: runs/bridge
steps: 5242880
num_envs: 1024
algorithm:
  kind: branching
  floor: 0.15
  bfloat16: true  # Leave this out on a processor that lacks it.
  match_every: null
