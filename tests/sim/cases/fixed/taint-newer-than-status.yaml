# The same with a roll's taint, which would give the node a second turn.
timing: 4
setup: {nodes: 5}
steps:
  - [0, {TrapRead: [18, {Slow: 294}]}]
  - [0, {Usurp: 2000}]
  - [1558, {Roll: 4}]
