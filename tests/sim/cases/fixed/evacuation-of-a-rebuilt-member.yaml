# A release tried for an hour and a half to open a member that a NodeDrain had removed.
timing: 1
setup: {nodes: 3, replicas: 3, storage: Voting}
steps:
  - [0, {Evacuate: 2}]
  - [0, Migrate]
  - [15968, {Edit: [NodeMaintenance, 2, Delete]}]
