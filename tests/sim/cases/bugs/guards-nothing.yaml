timing: 28
bug: GuardsNothing
setup: {followsCordons: true, storage: Stopped}
steps:
  - [0, {Drain: 0}]
