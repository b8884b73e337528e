# A cache still showed a WorkerDrain that had given its slot up, so a request for its node did not queue.
setup: {storage: Stopped, followsCordons: true, replicas: 3, terms: {tolerance: 2}}
steps:
  - [0, {Maintain: 0}]
  - [1000, {Cordon: 2}]
  - [2000, {Stall: {watch: Workers, lasts: 30000, relists: true}}]
  - [0, {Uncordon: 2}]
  - [15000, {Maintain: 2}]
