timing: 1
bug: OverwritesNodes
setup: {validates: true}
steps:
  - [0, {Request: 2}]
