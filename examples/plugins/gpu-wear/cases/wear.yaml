name: a GPU at the limit stays in service
event: {componentClass: GPU, metadata: {remappedRows: "8"}}
expect:
  verdict: ignore
---
name: a GPU past it is retired
settings: {maxRemappedRows: 4}
event: {componentClass: GPU, metadata: {remappedRows: "5"}}
expect:
  rules:
    - {rule: worn memory, verdict: drain, labels: {example.com/rma: gpu}, tests: [gpu-memory]}
---
name: a node with only agents on it is drained for a reset
event: {componentClass: GPU, recommendedAction: COMPONENT_RESET}
objects:
  - apiVersion: v1
    kind: Pod
    metadata:
      name: exporter
      ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: exporter, controller: true}]
expect:
  verdict: drain
---
name: a busy node is only tainted
event: {componentClass: GPU, recommendedAction: COMPONENT_RESET}
objects:
  - {apiVersion: v1, kind: Pod, metadata: {name: training}}
expect:
  rules:
    - {rule: pending reset, verdict: mark, taints: ["example.com/reset-pending:PreferNoSchedule"]}
---
name: a count that is no number fails its own rule and not the other
event: {componentClass: GPU, recommendedAction: COMPONENT_RESET, metadata: {remappedRows: many}}
expect:
  rules:
    - {rule: worn memory, verdict: failed, messageContains: not a count}
    - {rule: pending reset, verdict: drain}
---
name: the host passes on no taint that Kubernetes would refuse
settings: {taint: reset pending}
event: {componentClass: GPU, recommendedAction: COMPONENT_RESET}
objects:
  - {apiVersion: v1, kind: Pod, metadata: {name: training}}
expect:
  verdict: error
  fault: contract
  messageContains: asked, in rule pending reset, for the taint "reset pending"
