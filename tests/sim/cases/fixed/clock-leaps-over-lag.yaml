# A clock that jumped ahead cut short the time for which a backend must be seen at rest.
timing: 0
setup: {followsCordons: true, storage: Stopped}
steps:
  - [0, {Cordon: 0}]
  - [404, {Uncordon: 0}]
  - [260, {Leap: 1500000}]
