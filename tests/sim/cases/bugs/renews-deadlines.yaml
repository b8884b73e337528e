timing: 0
bug: RenewsDeadlines
setup: {}
steps:
  - [0, {Maintain: 0}]
