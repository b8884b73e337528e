# Two nodes had their slots when the tolerance was lowered to one, and each waited for the other.
setup: {storage: Stopped, terms: {maxParallel: 2, tolerance: 2}, replicas: 3}
steps:
  - [0, {Maintain: 2}]
  - [0, {Maintain: 3}]
  - [300, {Configure: {maxParallel: 2, tolerance: 1}}]
