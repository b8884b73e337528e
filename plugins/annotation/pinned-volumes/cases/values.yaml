defaults:
  workflow: StorageNodeOps
  storage:
    - name: fast
      members:
        - {id: aaaaaaaa-0000-4000-8000-000000000000, node: worker-1}
        - {id: bbbbbbbb-0000-4000-8000-000000000000, node: worker-2}
      volumes:
        - {id: db, persistentVolume: pv-db, used: 10Gi, replicas: [aaaaaaaa-0000-4000-8000-000000000000]}
---
name: a pod proceeds
subject: {metadata: {annotations: {simplyblock.io/selected-storage-node: ''}}}
expect: {verdict: proceed}
---
name: so does a claim with no pin
subject:
  kind: PersistentVolumeClaim
  metadata:
    namespace: shop
    name: db
    annotations: {simplyblock.io/placement-hint: aaaaaaaa-0000-4000-8000-000000000000}
  spec: {volumeName: pv-db}
expect: {verdict: proceed}
---
name: another member's UUID moves the volume there, whatever its case and the space around it
subject:
  kind: PersistentVolumeClaim
  metadata:
    namespace: shop
    name: db
    annotations: {simplyblock.io/selected-storage-node: " BBBBBBBB-0000-4000-8000-000000000000\n"}
  spec: {volumeName: pv-db}
expect: {verdict: moveTo, target: bbbbbbbb-0000-4000-8000-000000000000}
---
name: an empty value blocks
subject:
  kind: PersistentVolumeClaim
  metadata:
    namespace: shop
    name: db
    annotations: {simplyblock.io/selected-storage-node: ''}
  spec: {volumeName: pv-db}
expect:
  verdict: block
  reason: PinnedVolumeBlocking
  message: PVC shop/db is pinned by simplyblock.io/selected-storage-node="", which is empty
  fix: >-
    put another storage node's UUID in
    `kubectl annotate pvc db -n shop simplyblock.io/selected-storage-node=UUID --overwrite`,
    or remove the pin with `kubectl annotate pvc db -n shop simplyblock.io/selected-storage-node-`
---
name: a value that is no UUID blocks
subject:
  kind: PersistentVolumeClaim
  metadata:
    namespace: shop
    name: db
    annotations: {simplyblock.io/selected-storage-node: worker-2}
  spec: {volumeName: pv-db}
expect:
  verdict: block
  reason: PinnedVolumeBlocking
  messageContains: '"worker-2", which is not a UUID'
---
name: the UUID of the member being drained blocks
subject:
  kind: PersistentVolumeClaim
  metadata:
    namespace: shop
    name: db
    annotations: {simplyblock.io/selected-storage-node: AAAAAAAA-0000-4000-8000-000000000000}
  spec: {volumeName: pv-db}
expect:
  verdict: block
  reason: PinnedVolumeBlocking
  messageContains: [PVC shop/db, which is the storage node being drained]
  fix: >-
    pin it to a storage node that can take it with `kubectl annotate pvc db -n shop
    simplyblock.io/selected-storage-node=bbbbbbbb-0000-4000-8000-000000000000 --overwrite`,
    or remove the pin with `kubectl annotate pvc db -n shop simplyblock.io/selected-storage-node-`
---
name: so does that of any other member that is leaving
leaving: [aaaaaaaa-0000-4000-8000-000000000000, bbbbbbbb-0000-4000-8000-000000000000]
subject:
  kind: PersistentVolumeClaim
  metadata:
    namespace: shop
    name: db
    annotations: {simplyblock.io/selected-storage-node: bbbbbbbb-0000-4000-8000-000000000000}
  spec: {volumeName: pv-db}
expect:
  verdict: block
  reason: PinnedVolumeBlocking
  messageContains: being drained
  fixContains: no other storage node can take it now
---
name: an unknown UUID blocks
subject:
  kind: PersistentVolumeClaim
  metadata:
    namespace: shop
    name: db
    annotations: {simplyblock.io/selected-storage-node: dddddddd-0000-4000-8000-000000000000}
  spec: {volumeName: pv-db}
expect:
  verdict: block
  reason: PinnedVolumeBlocking
  messageContains: is not a storage node of backend fast
  fixContains: bbbbbbbb-0000-4000-8000-000000000000
---
name: the first legacy key with a value pins too
subject:
  kind: PersistentVolumeClaim
  metadata:
    namespace: shop
    name: db
    annotations:
      simplyblock.io/host-id: ''
      simplybk/host-id: aaaaaaaa-0000-4000-8000-000000000000
  spec: {volumeName: pv-db}
expect:
  verdict: block
  reason: PinnedVolumeBlocking
  messageContains: pinned by simplybk/host-id=
  fixContains: [simplyblock.io/selected-storage-node=bbbbbbbb-0000-4000-8000-000000000000, -n shop simplybk/host-id-`]
---
name: the current key outranks a legacy one, and the fix removes both
subject:
  kind: PersistentVolumeClaim
  metadata:
    namespace: shop
    name: db
    annotations:
      simplyblock.io/selected-storage-node: ''
      simplyblock.io/host-id: bbbbbbbb-0000-4000-8000-000000000000
  spec: {volumeName: pv-db}
expect:
  verdict: block
  reason: PinnedVolumeBlocking
  messageContains: which is empty
  fixContains: simplyblock.io/selected-storage-node- simplyblock.io/host-id-`
---
name: legacy keys can be turned off
settings: {legacyAnnotations: []}
subject:
  kind: PersistentVolumeClaim
  metadata:
    namespace: shop
    name: db
    annotations: {simplyblock.io/host-id: aaaaaaaa-0000-4000-8000-000000000000}
  spec: {volumeName: pv-db}
expect: {verdict: proceed}
---
name: the key is a setting
settings: {annotation: example.com/pin}
subject:
  kind: PersistentVolumeClaim
  metadata:
    namespace: shop
    name: db
    annotations:
      simplyblock.io/selected-storage-node: bbbbbbbb-0000-4000-8000-000000000000
      example.com/pin: aaaaaaaa-0000-4000-8000-000000000000
  spec: {volumeName: pv-db}
expect:
  verdict: block
  reason: PinnedVolumeBlocking
  messageContains: pinned by example.com/pin=
  fixContains: [example.com/pin=bbbbbbbb-0000-4000-8000-000000000000, -n shop example.com/pin-`]
---
name: a setting that is no key is refused
settings: {legacyAnnotations: [pin, my pin]}
expect: {verdict: refused, path: legacyAnnotations.1}
