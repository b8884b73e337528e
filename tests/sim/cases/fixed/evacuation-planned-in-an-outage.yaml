# The backend falls silent just after the checks. An evacuation of nothing must not be planned, and called done.
timing: 2
setup: {nodes: 3, replicas: 3, storage: Stopped}
steps:
  - [0, {Maintain: 1}]
  - [5000, {Edit: [NodeMaintenance, 1, Toggle]}]
  - [499, {Backend: Unreachable}]
