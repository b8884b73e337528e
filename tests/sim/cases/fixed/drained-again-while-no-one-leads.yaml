# Storage has started, and the ExternalDrain still says Drained when the node is drained again.
timing: 4
setup: {guards: true, storage: Stopped}
steps:
  - [0, {Drain: 2}]
  - [34053, {Trap: [3, Crash]}]
  - [63, {Uncordon: 2}]
  - [663, {Drain: 2}]
