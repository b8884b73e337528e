# The rollback waits, and names its backend, until someone starts the storage.
timing: 825418
setup: {storage: Voting}
steps:
  - [636, {Rebuild: 2}]
  - [17, {Usurp: 2000}]
  - [932, {Edit: [NodeDrain, 2, Delete]}]
