timing: 27
bug: MixesDomains
setup: {terms: {maxParallel: 3, onePool: true}}
steps:
  - [0, {Maintain: 3}]
  - [0, {Evacuate: 0}]
