# A node is replaced during its wipe, so an earlier drain's rollback has nowhere to raise a volume.
timing: 3
setup: {nodes: 3, replicas: 3, storage: Voting}
steps:
  - [0, {Rebuild: 2}]
  - [919, {Replace: {gap: 3000, node: 2}}]
  - [3379, {RebuildAnyway: 2}]
  - [964, {Replace: {gap: 3000, node: 2}}]
