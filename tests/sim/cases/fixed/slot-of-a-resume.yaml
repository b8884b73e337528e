# Work shared the slot of an operation that brings storage up, which no budget had admitted.
timing: 2
setup: {storage: Voting}
steps:
  - [0, {Rebuild: 1}]
  - [0, {Request: 3}]
  - [0, {Operate: [3, resume]}]
