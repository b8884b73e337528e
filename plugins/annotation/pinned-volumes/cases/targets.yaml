defaults:
  workflow: StorageNodeOps
  subject:
    kind: PersistentVolumeClaim
    metadata:
      namespace: shop
      name: db
      annotations: {simplyblock.io/selected-storage-node: bbbbbbbb-0000-4000-8000-000000000000}
    spec: {volumeName: pv-db}
---
name: the target is spelt as the backend spells it
storage:
  - name: fast
    members:
      - {id: aaaaaaaa-0000-4000-8000-000000000000, node: worker-1}
      - {id: BBBBBBBB-0000-4000-8000-000000000000, node: worker-2}
    volumes:
      - {id: db, persistentVolume: pv-db, used: 10Gi, replicas: [aaaaaaaa-0000-4000-8000-000000000000]}
expect: {verdict: moveTo, target: BBBBBBBB-0000-4000-8000-000000000000}
---
name: a target that is not online blocks
storage:
  - name: fast
    members:
      - {id: aaaaaaaa-0000-4000-8000-000000000000, node: worker-1}
      - {id: bbbbbbbb-0000-4000-8000-000000000000, node: worker-2, state: starting, status: in_restart}
      - {id: cccccccc-0000-4000-8000-000000000000, node: worker-3}
    volumes:
      - {id: db, persistentVolume: pv-db, used: 10Gi, replicas: [aaaaaaaa-0000-4000-8000-000000000000]}
expect:
  verdict: block
  reason: PinnedVolumeBlocking
  messageContains: 'is not online: its status is in_restart'
  fixContains: cccccccc-0000-4000-8000-000000000000
---
name: a closed target blocks
storage:
  - name: fast
    members:
      - {id: aaaaaaaa-0000-4000-8000-000000000000, node: worker-1}
      - {id: bbbbbbbb-0000-4000-8000-000000000000, node: worker-2, open: false}
    volumes:
      - {id: db, persistentVolume: pv-db, used: 10Gi, replicas: [aaaaaaaa-0000-4000-8000-000000000000]}
expect:
  verdict: block
  reason: PinnedVolumeBlocking
  messageContains: is closed to new volumes
---
name: a full target blocks
storage:
  - name: fast
    members:
      - {id: aaaaaaaa-0000-4000-8000-000000000000, node: worker-1}
      - {id: bbbbbbbb-0000-4000-8000-000000000000, node: worker-2, pools: [{size: 100Gi, room: 9Gi}]}
    volumes:
      - {id: db, persistentVolume: pv-db, used: 10Gi, replicas: [aaaaaaaa-0000-4000-8000-000000000000]}
expect:
  verdict: block
  reason: PinnedVolumeBlocking
  messageContains: has no room for the volume
  fixContains: no other storage node can take it now
---
name: the rest of the group needs room too
storage:
  - name: fast
    members:
      - {id: aaaaaaaa-0000-4000-8000-000000000000, node: worker-1}
      - {id: bbbbbbbb-0000-4000-8000-000000000000, node: worker-2, pools: [{size: 19Gi}]}
    volumes:
      - id: db
        persistentVolume: pv-db
        used: 10Gi
        group: nqn
        replicas: [aaaaaaaa-0000-4000-8000-000000000000]
      - id: logs
        persistentVolume: pv-logs
        used: 10Gi
        group: nqn
        replicas: [aaaaaaaa-0000-4000-8000-000000000000]
expect:
  verdict: block
  reason: PinnedVolumeBlocking
  messageContains: has no room for the 2 volumes that can only move together
---
name: and counts against the volume limit
storage:
  - name: fast
    members:
      - {id: aaaaaaaa-0000-4000-8000-000000000000, node: worker-1}
      - {id: bbbbbbbb-0000-4000-8000-000000000000, node: worker-2, maxReplicas: 1}
    volumes:
      - id: db
        persistentVolume: pv-db
        used: 10Gi
        group: nqn
        replicas: [aaaaaaaa-0000-4000-8000-000000000000]
      - id: logs
        persistentVolume: pv-logs
        used: 10Gi
        group: nqn
        replicas: [aaaaaaaa-0000-4000-8000-000000000000]
expect:
  verdict: block
  reason: PinnedVolumeBlocking
  messageContains: within its volume limit of 1
---
name: a move under way needs no more room
storage:
  - name: fast
    members:
      - {id: aaaaaaaa-0000-4000-8000-000000000000, node: worker-1}
      - {id: bbbbbbbb-0000-4000-8000-000000000000, node: worker-2, maxReplicas: 1, pools: [{size: 10Gi, room: 0}]}
    volumes:
      - id: db
        persistentVolume: pv-db
        used: 10Gi
        replicas: [aaaaaaaa-0000-4000-8000-000000000000, bbbbbbbb-0000-4000-8000-000000000000]
expect: {verdict: moveTo, target: bbbbbbbb-0000-4000-8000-000000000000}
---
name: a member of another backend is no target
storage:
  - name: slow
    members: [{id: m1, node: worker-1}, {id: bbbbbbbb-0000-4000-8000-000000000000, node: worker-2}]
  - name: fast
    members: [{id: m1, node: worker-1}]
    volumes: [{id: db, persistentVolume: pv-db, replicas: [m1]}]
expect:
  verdict: block
  reason: PinnedVolumeBlocking
  messageContains: is not a storage node of backend fast
---
name: a volume that the node no longer has is looked for again
storage: [{name: fast, members: [{id: m1, node: worker-1}]}]
expect: {verdict: wait, retryAfter: 1s, messageContains: no backend lists its volume pv-db}
---
name: a backend that cannot be read is an error
storageError: no reply
expect: {verdict: error, messageContains: no reply}
