timing: 4
bug: NeverReopens
setup: {storage: Voting}
steps:
  - [0, {Evacuate: 2}]
