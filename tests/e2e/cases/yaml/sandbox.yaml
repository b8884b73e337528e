defaults:
  # Far more than any of these needs, so that a busy machine fails none.
  limits: {timeout: 5m}
---
name: a wait says when to ask again
settings: {act: wait, millis: 90000, message: soon}
expect: {verdict: wait, retryAfter: 1m30s, findings: [{check: "", verdict: wait, message: soon}]}
---
name: the plugin's own error
settings: {act: error, message: no idea}
expect: {verdict: error, message: no idea}
---
name: settings are validated by the plugin
settings: {actt: pass}
expect: {verdict: refused, messageContains: actt}
---
name: time is limited
settings: {act: loop}
limits: {timeout: 20ms}
expect: {verdict: error, fault: timeout, messageContains: within 20ms}
---
name: memory has the operator's default limit
settings: {act: allocate, bytes: 70000000}
expect: {verdict: error, fault: memory, messageContains: 64Mi}
---
name: which a case can raise
settings: {act: allocate, bytes: 70000000}
limits: {timeout: 5m, memory: 128Mi}
expect: {verdict: pass}
---
name: the log is limited
settings: {act: flood}
expect: {verdict: error, fault: log}
---
name: standard output is part of the log
settings: {act: print, message: unfinished line}
expect: {verdict: pass, logContains: "info: unfinished line"}
---
name: a crash while starting
settings: {act: read-in-configure}
expect: {verdict: error, fault: denied, messageContains: while starting}
---
name: an object in the case is still out of reach without a grant
settings: {act: get, kubernetes: {namespace: ops}}
grants: {kubernetes: [{apiGroups: [""], resources: [configmaps], verbs: [get], namespaces: [dev]}]}
objects: [{apiVersion: v1, kind: ConfigMap, metadata: {namespace: ops, name: probe}}]
expect: {verdict: error, fault: denied, messageContains: may not get configmaps in the namespace ops}
---
name: so is a canned reply
settings: {act: http}
http: [{endpoint: api}]
expect: {verdict: error, fault: denied}
---
name: and a file
settings: {act: read-file, files: {path: a}}
files: {a: b}
expect: {verdict: error, fault: denied}
---
name: an instance is new
settings: {act: count}
expect: {verdict: pass, message: "1"}
---
name: for every case
settings: {act: count}
expect: {verdict: pass, message: "1"}
