timing: 118
bug: IgnoresBrokenChecks
setup: {}
steps:
  - [0, {Veto: [1, Error]}]
  - [3278, {Maintain: 1}]
