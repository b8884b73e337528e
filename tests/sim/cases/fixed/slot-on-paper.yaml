# A waiting WorkerDrain, which needs no room in the configured budgets, seemed to give its node a slot there.
timing: 0
setup: {followsCordons: true, nodes: 5, storage: Voting}
steps:
  - [0, {Maintain: 1}]
  - [0, {Drain: 4}]
  - [48, {Power: [4, false]}]
  - [0, {Maintain: 4}]
