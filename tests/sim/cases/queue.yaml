# Each request is held by the storage check while the one before it is out.
setup: {storage: Stopped, checksStorage: true}
steps:
  - [0, {Maintain: 0}]
  - [3000, {Maintain: 1}]
  - [1300, {Maintain: 2}]
  - [1300, {Maintain: 3}]
  - [2000, {Edit: [NodeMaintenance, 0, Delete]}]
  - [5000, {Edit: [NodeMaintenance, 1, Delete]}]
  - [5000, {Edit: [NodeMaintenance, 2, Delete]}]
