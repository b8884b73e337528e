timing: 5
bug: StoresLast
setup: {storage: Stopped}
steps:
  - [0, {Fault: [0, Drain]}]
