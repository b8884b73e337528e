timing: 0
bug: DeletesPods
setup: {}
steps:
  - [0, {Maintain: 0}]
