# A request was read after its node, and took its own new cordon for one that had been lifted.
timing: 8
setup: {nodes: 5}
steps:
  - [0, {Request: 4}]
  - [0, {Usurp: 2000}]
