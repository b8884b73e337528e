# The same as a rollback after a member was lost, for a drain that a migration has made.
timing: 0
setup: {nodes: 3, replicas: 3, storage: Voting, terms: {maxParallel: 3}}
steps:
  - [0, Migrate]
  - [2701, {Power: [0, false]}]
  - [0, {RebuildAnyway: 0}]
  - [5000, {Replace: {gap: 3000, node: 0}}]
