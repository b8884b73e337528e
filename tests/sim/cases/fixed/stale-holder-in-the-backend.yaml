# A cache still shows a holder that has gone, so its node seemed to add nothing to the backend's budget.
timing: 1
setup: {storage: Voting}
steps:
  - [0, {Maintain: 0}]
  - [0, {Storage: [2, false]}]
  - [0, {Rebuild: 0}]
  - [4563, {Edit: [NodeMaintenance, 0, Delete]}]
