timing: 1
bug: AcknowledgesFromCache
setup: {}
steps:
  - [0, {Fault: [0, Drain]}]
  - [0, {Stall: {lasts: 3651, relists: true, watch: Nodes}}]
  - [0, {Recover: [0, Drain]}]
  - [1266, {Fault: [0, Drain]}]
