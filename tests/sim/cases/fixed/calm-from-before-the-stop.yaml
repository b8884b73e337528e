# Storage went down and came back between two readings, so the backend seemed to have been at rest all along.
timing: 9
setup: {storage: Stopped, terms: {maxUnavailable: 2}}
steps:
  - [1671, {Fault: [1, Drain]}]
  - [706, {Recover: [1, Drain]}]
