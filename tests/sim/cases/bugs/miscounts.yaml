bug: Miscounts
steps:
  - [0, {Maintain: 0}]
  - [0, {Maintain: 2}]
