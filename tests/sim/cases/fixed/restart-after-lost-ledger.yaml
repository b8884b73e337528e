# With the ledger deleted, an operation started storage on a node that was said to be drained.
timing: 7
setup: {nodes: 5, storage: Stopped}
steps:
  - [0, {Maintain: 4}]
  - [5000, {Operate: [4, restart]}]
  - [5000, LoseLedger]
