timing: 2
bug: RecordsNoEvents
setup: {nodes: 3, replicas: 3, storage: Voting}
steps:
  - [0, {Evacuate: 1}]
