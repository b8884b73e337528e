# After the clock was set back, an old reading passed for a fresh one, and running storage was evicted.
timing: 3519
setup: {storage: Stopped}
steps:
  - [0, {Maintain: 1}]
  - [4447, {Skew: -28429}]
  - [0, {Edit: [NodeMaintenance, 1, Delete]}]
  - [0, {Maintain: 1}]
