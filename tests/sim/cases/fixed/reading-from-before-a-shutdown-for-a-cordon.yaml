# The same, for a WorkerDrain.
setup: {storage: Stopped, followsCordons: true}
steps:
  - [0, {Operate: [0, shutdown]}]
  - [30, {Cordon: 2}]
