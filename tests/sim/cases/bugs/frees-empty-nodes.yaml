timing: 54
bug: FreesEmptyNodes
setup: {guards: true, storage: Stopped}
steps:
  - [0, {Drain: 0}]
