# A shutdown of a member that was down joined its WorkerDrain, and stopped what that had just started.
timing: 1
setup: {followsCordons: true, storage: Stopped}
steps:
  - [0, {Cordon: 0}]
  - [0, {Operate: [0, shutdown]}]
  - [694, {Uncordon: 0}]
