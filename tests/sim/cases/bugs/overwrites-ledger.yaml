timing: 0
bug: OverwritesLedger
setup: {storage: Stopped}
steps:
  - [0, Migrate]
  - [0, {Operate: [0, restart]}]
