# A rollback tried for ever to start a member that another operation had removed, and kept its slot.
timing: 0
setup: {storage: Voting}
steps:
  - [0, {Operate: [0, remove]}]
  - [42, {Operate: [0, shutdown]}]
