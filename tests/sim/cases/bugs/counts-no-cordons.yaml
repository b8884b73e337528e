timing: 1234
bug: CountsNoCordons
setup: {}
steps:
  - [0, {Fault: [1, Expel]}]
  - [0, {Fault: [0, Drain]}]
  - [0, {Fault: [2, Cordon]}]
