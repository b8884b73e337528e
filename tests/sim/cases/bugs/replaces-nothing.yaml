timing: 41
bug: ReplacesNothing
setup: {replaces: true}
steps:
  - [0, {Maintain: 0}]
