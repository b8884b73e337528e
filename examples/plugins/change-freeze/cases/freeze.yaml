name: a node without the label may go
expect:
  verdict: pass
---
name: a frozen node is held
node:
  metadata:
    name: worker-1
    labels: {example.com/freeze: q4}
expect:
  verdict: fail
  messageContains: worker-1 is under a change freeze
---
name: an exempt node may go anyway
settings: {exempt: [worker-1]}
node:
  metadata:
    name: worker-1
    labels: {example.com/freeze: q4}
expect:
  verdict: pass
---
name: a misspelt setting is refused
settings: {exampt: [worker-1]}
expect:
  verdict: refused
  messageContains: did you mean `exempt`?
