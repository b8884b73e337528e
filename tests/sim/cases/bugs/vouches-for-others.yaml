timing: 1
bug: VouchesForOthers
setup: {guards: true, storage: Stopped}
steps:
  - [0, {Drain: 3}]
