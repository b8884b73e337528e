# The same with a hold that the other leader has lifted after an uncordon.
timing: 1
setup: {followsCordons: true, storage: Voting}
steps:
  - [282, {Request: 1}]
  - [4200000, {Edit: [WorkerDrain, 2, Retry]}]
  - [1053, {Cordon: 0}]
  - [3284, {Usurp: 2000}]
  - [10, {Uncordon: 1}]
  - [32, {Cordon: 1}]
