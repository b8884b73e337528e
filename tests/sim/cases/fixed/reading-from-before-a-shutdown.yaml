# A stop rested on a reading from before another node's whole shutdown, whose slot was free again.
setup: {storage: Stopped}
steps:
  - [0, {Operate: [0, shutdown]}]
  - [0, {Operate: [2, shutdown]}]
