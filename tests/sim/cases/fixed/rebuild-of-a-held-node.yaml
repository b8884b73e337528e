# With the ledger deleted, a NodeDrain rebuilt a node that another request said was drained.
timing: 6
setup: {nodes: 5, replicas: 3, storage: Stopped, terms: {maxUnavailable: 1}}
steps:
  - [4330, Migrate]
  - [7, {Maintain: 2}]
  - [1988, {Configure: {forceDelete: false, marks: true, maxParallel: 2, maxUnavailable: 1, patient: false, pool: null, tolerance: 1}}]
  - [850, LoseLedger]
