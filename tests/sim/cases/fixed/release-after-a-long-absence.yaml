# After a jump past its deadline, a release gave up on an evacuation without having tried to take it back.
timing: 0
setup: {storage: Voting}
steps:
  - [0, {Evacuate: 0}]
  - [2441, {Edit: [NodeMaintenance, 0, Delete]}]
  - [48, {Leap: 90000000}]
