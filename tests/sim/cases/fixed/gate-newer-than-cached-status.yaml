# One leader's cache shows the gate that the other has lifted, but not the status that waived the node.
timing: 8
setup: {nodes: 3}
steps:
  - [44, {Mark: 2}]
  - [632, {TrapRead: [3, {Slow: 65}]}]
  - [5000, {Usurp: 2000}]
  - [1710, {Validate: [2, 2]}]
  - [4, {Validate: [1, 2]}]
  - [89, {Uncordon: 2}]
