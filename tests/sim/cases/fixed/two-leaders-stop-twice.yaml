# The old leader's stop lands after the new leader's start.
timing: 4
setup: {followsCordons: true, storage: Voting, terms: {maxUnavailable: 2}}
steps:
  - [827, {Cordon: 1}]
  - [450, {Uncordon: 1}]
  - [1297, {ForceRestart: 2}]
  - [43, {Usurp: 2000}]
