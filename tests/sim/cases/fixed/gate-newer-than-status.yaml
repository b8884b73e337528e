# One leader reads its request before the other's write, and the node after it. It must not gate the node again.
timing: 0
setup: {}
steps:
  - [0, {Usurp: 2000}]
  - [1710, {Validate: [2, 2]}]
  - [4, {Validate: [1, 2]}]
  - [89, {Uncordon: 2}]
