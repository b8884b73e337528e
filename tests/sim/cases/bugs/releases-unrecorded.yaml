timing: 6
bug: ReleasesUnrecorded
setup: {}
steps:
  - [0, {Roll: 2}]
