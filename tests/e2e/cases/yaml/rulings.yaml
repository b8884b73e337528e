defaults:
  limits: {timeout: 5m}
  subject: {}
---
name: proceed
expect: {verdict: proceed, waivers: []}
---
name: in order, and with waivers
subject: {metadata: {labels: {test.haulout.dev/act: waive, test.haulout.dev/order: "-3"}}}
expect: {verdict: proceed, order: -3, waivers: [unmanaged, emptyDir]}
---
name: skip
settings: {act: skip}
expect: {verdict: skip, message: told to skip}
---
name: wait
settings: {act: wait, millis: 1500}
expect: {verdict: wait, retryAfter: 1.5s}
---
name: block
settings: {act: block}
expect: {verdict: block, reason: ProbeBlocked, message: told to block, fixContains: remove the label}
---
name: move a claim
settings: {message: pool-2}
subject: {kind: PersistentVolumeClaim, metadata: {labels: {test.haulout.dev/act: move}}}
expect: {verdict: moveTo, target: pool-2}
---
name: but never a pod
settings: {act: move}
expect: {verdict: error, fault: contract}
---
name: settings need no subject
settings: {act: dance}
subject:
expect: {verdict: refused}
