# A crash loses a wait's Event. When the wait comes back after another, it has one.
timing: 225161
setup: {publishes: true, storage: Stopped}
steps:
  - [0, {Request: 2}]
  - [5000, {TrapRead: [25, LostRequest]}]
  - [0, {Trap: [4, Crash]}]
  - [0, {Request: 0}]
