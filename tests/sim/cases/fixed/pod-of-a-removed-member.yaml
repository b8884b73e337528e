# A release waited for the pod of a member that an operation had removed.
timing: 10
setup: {storage: Voting}
steps:
  - [0, {Operate: [3, remove]}]
  - [0, {Maintain: 3}]
