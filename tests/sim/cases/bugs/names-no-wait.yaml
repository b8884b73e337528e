bug: NamesNoWait
steps:
  - [0, {Veto: [0, Wait]}]
  - [0, {Maintain: 0}]
