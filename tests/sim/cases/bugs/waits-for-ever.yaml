timing: 9
bug: WaitsForEver
setup: {followsCordons: true, storage: Stopped}
steps:
  - [0, {Cordon: 0}]
