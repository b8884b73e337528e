timing: 7
bug: SkipsPauses
setup: {terms: {pauses: true}}
steps:
  - [0, {Roll: 1}]
