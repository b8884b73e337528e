timing: 8
bug: SkipsActions
setup: {}
steps:
  - [0, {RollReboots: 2}]
