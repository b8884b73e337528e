bug: EvictsByName
steps:
  - [0, {Stall: {watch: Pods, lasts: 9000, relists: true}}]
  - [0, {Drain: 1}]
  - [2000, {Maintain: 1}]
