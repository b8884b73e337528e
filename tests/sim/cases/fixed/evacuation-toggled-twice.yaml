# A second evacuation of one request reused the first one's task ids, and took its answers for its own.
timing: 65380
setup: {storage: Voting}
steps:
  - [0, {Evacuate: 1}]
  - [966, {Skew: -22667}]
  - [0, {Edit: [NodeMaintenance, 1, Toggle]}]
  - [5000, {Edit: [NodeMaintenance, 1, Toggle]}]
