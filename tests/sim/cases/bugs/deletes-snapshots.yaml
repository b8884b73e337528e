bug: DeletesSnapshots
setup: {storage: Voting}
steps:
  - [0, {Evacuate: 2}]
  - [300, {Snapshot: 2}]
