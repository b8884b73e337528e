bug: TrustsCaches
steps:
  - [0, {Stall: {watch: Pods, lasts: 5000, relists: true}}]
  - [0, {Intrude: 2}]
  - [0, {Maintain: 2}]
