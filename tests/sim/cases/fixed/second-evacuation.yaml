# An evacuation that found its member closed by another closed it again, and never opened it.
timing: 1
setup: {storage: Stopped}
steps:
  - [0, {Evacuate: 2}]
  - [5000, {Edit: [NodeMaintenance, 2, Delete]}]
  - [0, {Evacuate: 2}]
