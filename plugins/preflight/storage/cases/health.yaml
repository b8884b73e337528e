name: a node without a backend passes
expect: {verdict: pass, message: ""}
---
name: a sound backend passes
storage:
  - name: fast
    voters: [m1, m2, m3]
    members: [{id: m1, node: worker-1}, {id: m2, node: worker-2}, {id: m3, node: worker-3}]
    volumes: [{id: db, replicas: [m1, m2]}]
expect: {verdict: pass}
---
name: a problem holds the node
storage:
  - name: fast
    problem: no licence
    members: [{id: m1, node: worker-1}, {id: m2, node: worker-2}]
expect:
  verdict: wait
  messageContains: "backend fast: it reports no licence"
  retryAfter: 750ms
---
name: another member that is down holds the node
storage:
  - name: fast
    members: [{id: m1, node: worker-1}, {id: m2, node: worker-2, state: offline}]
expect:
  verdict: wait
  messageContains: member m2 on worker-2 is not healthy (offline)
---
name: a member that is down is known by its replicas if it shows no pools
storage:
  - name: fast
    members:
      - {id: m1, node: worker-1}
      - {id: m2, node: worker-2, state: offline, pools: []}
      - {id: m3, node: worker-3}
    volumes: [{id: db, replicas: [m1, m2, m3]}]
expect:
  verdict: wait
  messageContains: member m2
---
name: an unhealthy voter holds the node
storage:
  - name: fast
    voters: [m1, m2, {member: m3, healthy: false}]
    members: [{id: m1, node: worker-1}, {id: m2, node: worker-2}, {id: m3, node: worker-3}]
expect:
  verdict: wait
  messageContains: member m3 on worker-3 is an unhealthy voter
---
name: the node's own ill health does not hold it
storage:
  - name: fast
    rebalancing: true
    voters: [m1, m2, m3]
    members:
      - {id: m1, node: worker-1, healthy: false}
      - {id: m2, node: worker-2}
      - {id: m3, node: worker-3}
expect: {verdict: pass}
---
name: a node that is down already can be repaired while another is
storage:
  - name: fast
    members: [{id: m1, node: worker-1, state: faulty}, {id: m2, node: worker-2, state: offline}]
expect: {verdict: pass}
---
name: a node that is down is not evacuated while another is
storage:
  - name: fast
    evacuates: true
    members: [{id: m1, node: worker-1, state: faulty}, {id: m2, node: worker-2, state: offline}]
expect:
  verdict: wait
  messageContains: member m2
---
name: a node that only mounts volumes passes whatever the rest does
storage:
  - name: fast
    problem: degraded
    rebalancing: true
    evacuates: true
    members: [{id: m1, node: worker-1, pools: []}, {id: m2, node: worker-2, state: offline}]
expect: {verdict: pass}
---
name: a voter without pools is held like any other member
storage:
  - name: fast
    voters: [m1, m2, m3]
    members:
      - {id: m1, node: worker-1, pools: []}
      - {id: m2, node: worker-2, state: offline}
      - {id: m3, node: worker-3}
expect:
  verdict: wait
  messageContains: member m2
---
name: a member without pools or a vote holds nobody
storage:
  - name: fast
    members: [{id: m1, node: worker-1}, {id: m2, node: worker-2, state: offline, pools: []}]
expect: {verdict: pass}
---
name: a member that is down on a departing node holds the node
departingNodes: [worker-2]
storage:
  - name: fast
    tolerance: 1
    members: [{id: m1, node: worker-1}, {id: m2, node: worker-2, state: offline}]
expect:
  verdict: wait
  messageContains: member m2
---
name: with a tolerance above 1 that is left to the budget
departingNodes: [worker-2]
storage:
  - name: fast
    tolerance: 2
    members: [{id: m1, node: worker-1}, {id: m2, node: worker-2, state: offline}]
expect: {verdict: pass}
---
name: a tolerance above 1 does not excuse a member that has failed
storage:
  - name: fast
    tolerance: 2
    members: [{id: m1, node: worker-1}, {id: m2, node: worker-2, state: offline}]
expect:
  verdict: wait
  messageContains: member m2
---
name: two of three voters do not leave together
departingNodes: [worker-2]
storage:
  - name: fast
    voters: [m1, m2, m3]
    members: [{id: m1, node: worker-1}, {id: m2, node: worker-2}, {id: m3, node: worker-3}]
expect:
  verdict: wait
  messageContains: [lose their majority, member m2 on worker-2]
---
name: rebalancing holds the node
storage:
  - name: fast
    rebalancing: true
    members: [{id: m1, node: worker-1}, {id: m2, node: worker-2}]
expect:
  verdict: wait
  messageContains: it is rebalancing
---
name: rebalancing for the node's own sake does not
storage:
  - name: fast
    rebalancing: true
    members: [{id: m1, node: worker-1}, {id: m2, node: worker-2}]
    volumes: [{id: db, replicas: [{member: m1, healthy: false}, m2]}]
expect: {verdict: pass}
