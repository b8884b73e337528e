# Two nodes with slots had a volume's two replicas, and each waited for the other.
timing: 24775
setup: {nodes: 3, storage: Stopped, terms: {maxParallel: 2, tolerance: 2}}
steps:
  - [0, {Request: 2}]
  - [0, {Backend: Secretive}]
  - [0, {Fault: [0, Drain]}]
