bug: TellsTheTime
steps:
  - [0, {Maintain: 2}]
