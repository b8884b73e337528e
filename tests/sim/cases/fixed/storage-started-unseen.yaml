# A drained node's storage pod came back while the backend could not be read, and was evicted running.
timing: 14364
setup: {storage: Stopped}
steps:
  - [0, {Evacuate: 1}]
  - [5000, {Backend: Unreachable}]
  - [0, {Storage: [1, true]}]
