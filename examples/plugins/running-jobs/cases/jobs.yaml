name: a Job that has run for hours holds the node
now: "2026-01-01T12:00:00Z"
objects:
  - apiVersion: v1
    kind: Pod
    metadata:
      namespace: ml
      name: train
      ownerReferences: [{apiVersion: batch/v1, kind: Job, name: train, uid: "1", controller: true}]
    status: {startTime: "2026-01-01T09:00:00Z"}
expect:
  verdict: wait
  messageContains: ml/train (180 min)
---
name: new Jobs, finished Jobs and other pods do not
now: "2026-01-01T12:00:00Z"
objects:
  - apiVersion: v1
    kind: Pod
    metadata:
      namespace: ml
      name: new
      ownerReferences: [{apiVersion: batch/v1, kind: Job, name: new, uid: "1", controller: true}]
    status: {startTime: "2026-01-01T11:50:00Z"}
  - apiVersion: v1
    kind: Pod
    metadata:
      namespace: ml
      name: done
      ownerReferences: [{apiVersion: batch/v1, kind: Job, name: done, uid: "1", controller: true}]
    status: {startTime: "2026-01-01T09:00:00Z", phase: Succeeded}
  - apiVersion: v1
    kind: Pod
    metadata:
      namespace: ml
      name: web
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: "1", controller: true}]
    status: {startTime: "2026-01-01T09:00:00Z"}
expect:
  verdict: pass
---
name: a recent checkpoint lets the node go
now: "2026-01-01T12:00:00Z"
objects:
  - apiVersion: v1
    kind: Pod
    metadata:
      namespace: ml
      name: train
      ownerReferences: [{apiVersion: batch/v1, kind: Job, name: train, uid: "1", controller: true}]
      annotations: {example.com/last-checkpoint: "2026-01-01T12:55:00+01:00"}
    status: {startTime: "2026-01-01T09:00:00Z"}
expect:
  verdict: pass
---
name: only the work since an old checkpoint counts
now: "2026-01-01T12:00:00Z"
objects:
  - apiVersion: v1
    kind: Pod
    metadata:
      namespace: ml
      name: train
      ownerReferences: [{apiVersion: batch/v1, kind: Job, name: train, uid: "1", controller: true}]
      annotations: {example.com/last-checkpoint: "2026-01-01T11:00:00Z"}
    status: {startTime: "2026-01-01T09:00:00Z"}
expect:
  verdict: wait
  messageContains: ml/train (60 min)
---
name: a checkpoint that is no time is an error
now: "2026-01-01T12:00:00Z"
objects:
  - apiVersion: v1
    kind: Pod
    metadata:
      namespace: ml
      name: train
      ownerReferences: [{apiVersion: batch/v1, kind: Job, name: train, uid: "1", controller: true}]
      annotations: {example.com/last-checkpoint: "yesterday"}
    status: {startTime: "2026-01-01T09:00:00Z"}
expect:
  verdict: error
  messageContains: [ml/train, yesterday]
---
name: a namespace can be left out
settings: {exceptNamespaces: [ci]}
now: "2026-01-01T12:00:00Z"
objects:
  - apiVersion: v1
    kind: Pod
    metadata:
      namespace: ci
      name: lint
      ownerReferences: [{apiVersion: batch/v1, kind: Job, name: lint, uid: "1", controller: true}]
    status: {startTime: "2026-01-01T09:00:00Z"}
expect:
  verdict: pass
---
name: a negative limit is refused
settings: {maxLostMinutes: -1}
expect:
  verdict: refused
  path: maxLostMinutes
