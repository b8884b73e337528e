name: a node without the label may go
expect:
  verdict: pass
---
name: the label holds the node
node:
  metadata:
    name: worker-1
    labels: {example.com/do-not-drain: "true"}
expect:
  verdict: fail
  messageContains: kubectl label node worker-1 example.com/do-not-drain-
---
name: a setting chooses another label
settings: {label: example.com/busy}
node:
  metadata:
    labels: {example.com/busy: "true"}
expect:
  verdict: fail
  messageContains: example.com/busy
