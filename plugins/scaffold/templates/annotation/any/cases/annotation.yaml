name: a pod without the annotation may be evicted
subject:
  metadata: {namespace: shop, name: web}
expect:
  verdict: proceed
---
name: the annotation blocks the drain
subject:
  metadata:
    namespace: shop
    name: db
    annotations: {example.com/do-not-evict: "true"}
expect:
  verdict: block
  reason: DoNotEvict
  messageContains: shop/db
---
name: a setting chooses another annotation
settings: {annotation: example.com/busy}
subject:
  metadata:
    name: db
    annotations: {example.com/busy: "true"}
expect:
  verdict: block
  fixContains: example.com/busy
