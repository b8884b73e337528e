timing: 1
bug: AdmitsAnyDrain
setup: {guards: true, storage: Stopped}
steps:
  - [0, {Drain: 3}]
