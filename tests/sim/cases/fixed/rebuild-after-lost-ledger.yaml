# With the ledger deleted, a drain had storage stopped in the middle of a NodeDrain.
timing: 6
setup: {storage: Stopped}
steps:
  - [0, {Fault: [2, Drain]}]
  - [0, {Rebuild: 2}]
  - [776, LoseLedger]
