timing: 18
bug: LiftsAnyCordon
setup: {}
steps:
  - [0, {Cordon: 0}]
  - [0, {Validate: [0, 2]}]
