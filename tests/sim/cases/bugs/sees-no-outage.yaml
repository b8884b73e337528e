timing: 17
bug: SeesNoOutage
setup: {storage: Voting}
steps:
  - [0, {Storage: [3, false]}]
  - [5000, {Maintain: 1}]
