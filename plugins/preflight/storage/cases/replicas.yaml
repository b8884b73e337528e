name: the only replica holds the node
storage:
  - name: fast
    members: [{id: m1, node: worker-1}, {id: m2, node: worker-2}]
    volumes: [{id: v1, name: orders, replicas: [m1]}]
expect:
  verdict: wait
  messageContains: the last healthy replica of orders; add or repair one
---
name: so does the last healthy one
storage:
  - name: fast
    members: [{id: m1, node: worker-1}, {id: m2, node: worker-2}]
    volumes: [{id: db, replicas: [m1, {member: m2, healthy: false}]}]
expect:
  verdict: wait
  messageContains: last healthy replica of db
---
name: two members on the node are no spare for each other
storage:
  - name: fast
    members: [{id: m1, node: worker-1}, {id: m2, node: worker-1}]
    volumes: [{id: db, replicas: [m1, m2]}]
expect:
  verdict: wait
  messageContains: last healthy replica of db
---
name: a workflow that evacuates takes the only replica along
storage:
  - name: fast
    evacuates: true
    members: [{id: m1, node: worker-1}, {id: m2, node: worker-2}]
    volumes: [{id: db, replicas: [m1]}]
expect: {verdict: pass}
---
name: snapshots, system volumes and erasure-coded ones do not hold the node
storage:
  - name: fast
    members: [{id: m1, node: worker-1}, {id: m2, node: worker-2}]
    volumes:
      - {id: a, kind: snapshot, replicas: [m1]}
      - {id: b, kind: system, replicas: [m1]}
      - {id: c, survivesOutage: true, replicas: [m1]}
expect: {verdict: pass}
---
name: a replica on a departing node is already gone
departingNodes: [worker-2]
storage:
  - name: fast
    members: [{id: m1, node: worker-1}, {id: m2, node: worker-2}]
    volumes: [{id: db, replicas: [m1, m2]}]
expect:
  verdict: wait
  messageContains: db (member m2 on worker-2)
---
name: a third replica makes up for it
departingNodes: [worker-2]
storage:
  - name: fast
    members: [{id: m1, node: worker-1}, {id: m2, node: worker-2}, {id: m3, node: worker-3}]
    volumes: [{id: db, replicas: [m1, m2, m3]}]
expect: {verdict: pass}
---
name: a stale replica is no loss
departingNodes: [worker-2]
storage:
  - name: fast
    members: [{id: m1, node: worker-1}, {id: m2, node: worker-2}]
    volumes: [{id: db, replicas: [{member: m1, healthy: false}, m2]}]
expect: {verdict: pass}
---
name: an evacuation does not rest on a departing node
departingNodes: [worker-2]
storage:
  - name: fast
    evacuates: true
    members: [{id: m1, node: worker-1}, {id: m2, node: worker-2}, {id: m3, node: worker-3}]
    volumes: [{id: db, replicas: [{member: m1, healthy: false}, m2]}]
expect:
  verdict: wait
  messageContains: db (member m2 on worker-2)
---
name: every backend has a say
storage:
  - {name: fast, members: [{id: m1, node: worker-1}], rebalancing: true}
  - {name: sound, members: [{id: m1, node: worker-1}]}
  - {name: slow, members: [{id: m1, node: worker-1}], problem: a full journal}
expect:
  verdict: wait
  message: >-
    backend fast: it is rebalancing; wait for that to end;
    backend slow: it reports a full journal; mend that first
