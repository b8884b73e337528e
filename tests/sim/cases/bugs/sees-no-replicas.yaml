bug: SeesNoReplicas
setup: {nodes: 5, storage: Voting}
steps:
  - [0, {Rebuild: 2}]
  - [300, {Storage: [4, false]}]
  - [3000, {NewVolume: 2}]
  - [3000, {Storage: [4, true]}]
