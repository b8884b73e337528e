name: a ruling carries its time, order and waivers
reason: wait
subject: {metadata: {name: web}}
expect: {verdict: wait, message: soon, retryAfter: 90s, order: -3, waivers: [emptyDir]}
---
name: a claim can be moved
subject: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, annotations: {to: pool-b}}}
expect: {verdict: moveTo, target: pool-b}
---
name: a claim has its class, its volume and the members to leave
subject: {kind: PersistentVolumeClaim, spec: {storageClassName: fast, volumeName: pv-1}}
leaving: [m1, m2]
expect: {verdict: skip, message: '["fast","pv-1",["m1","m2"]]'}
---
name: a claim may have no class
subject: {kind: PersistentVolumeClaim, spec: {volumeName: pv-1}}
expect: {verdict: skip, message: '[null,"pv-1",[]]'}
---
name: settings have defaults
reason: settings
subject: {metadata: {name: web}}
expect: {verdict: skip, message: '["safe",null,[],{}]'}
---
name: settings nest
reason: settings
settings: {mode: fast, note: é, windows: [{startHour: 3}], pools: {gpu: true}}
subject: {metadata: {name: web}}
expect: {verdict: skip, message: '["fast","é",[[3,0.5]],{"gpu":true}]'}
---
name: an unknown key is refused at any depth
settings: {windows: [{startHour: 1}, {starthour: 2}]}
subject: {metadata: {name: web}}
expect: {verdict: refused, path: windows.1.starthour, messageContains: "`startHour`"}
---
name: a missing key is refused
settings: {windows: [{}]}
subject: {metadata: {name: web}}
expect: {verdict: refused, path: windows.0, messageContains: "missing field `startHour`"}
---
name: true is not a number
settings: {windows: [{startHour: true}]}
subject: {metadata: {name: web}}
expect: {verdict: refused, path: windows.0.startHour, messageContains: "expected a whole number, found true"}
---
name: a value outside the choices is refused
settings: {mode: quick}
subject: {metadata: {name: web}}
expect: {verdict: refused, path: mode, messageContains: [fast, safe, quick]}
---
name: the plugin has the last word on its settings
settings: {note: ""}
subject: {metadata: {name: web}}
expect: {verdict: refused, path: note, messageContains: is empty}
---
name: the request has the names that users know
reason: request
workflow: NodeDrain
now: "2026-03-01T07:00:00Z"
node: {metadata: {labels: {constructor: a}}, spec: {taints: [{key: gpu, effect: NoSchedule}]}}
subject: {metadata: {name: web}}
expect: {verdict: skip, message: '["NodeDrain",7,{"constructor":"a"},"NoSchedule","Running"]'}
---
name: the target needs no grant
reason: target
departingNodes: [worker-2]
objects:
  - {apiVersion: v1, kind: Pod, metadata: {name: a}}
  - {apiVersion: v1, kind: Pod, metadata: {name: b}}
  - {apiVersion: v1, kind: Pod, metadata: {name: c}}
  - {apiVersion: v1, kind: Pod, metadata: {name: d}}
subject: {metadata: {name: web}}
expect: {verdict: skip, message: '["default/a, default/b, default/c and 2 more",["worker-2"],"worker-1",5]'}
---
name: an object is read, or is absent
reason: get
grants: {kubernetes: [{apiGroups: [""], resources: [configmaps], verbs: [get]}]}
objects: [{apiVersion: v1, kind: ConfigMap, metadata: {namespace: ops, name: a}, data: {k: v}}]
subject: {metadata: {name: web}}
expect: {verdict: skip, message: '[{"k":"v"},null]'}
---
name: a list is followed to its last page
reason: list
grants: {kubernetes: [{apiGroups: [""], resources: [configmaps], verbs: [list]}]}
objects:
  - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: ops, name: a, labels: {pick: me}}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: ops, name: b}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {namespace: ops, name: c, labels: {pick: me}}}
subject: {metadata: {name: web}}
expect: {verdict: skip, message: '["a","c"]'}
---
name: a missing CRD is an error
reason: unknown
grants: {kubernetes: [{apiGroups: [example.com], resources: [widgets], verbs: [list]}]}
unknownResources: [widgets.example.com]
subject: {metadata: {name: web}}
expect: {verdict: error, fault: error, messageContains: [cannot list widgets, CRD]}
---
name: any status is a response
reason: post
grants: {http: [{name: api, url: "https://api.example.com"}]}
http:
  - endpoint: api
    method: POST
    path: /echo
    query: {q: a b}
    bodyContains: '"word"'
    status: 503
    headers: {X-Trace: t1}
    json: {word: é}
subject: {metadata: {name: web}}
expect: {verdict: skip, message: '[503,"t1",{"word":"é"}]'}
---
name: no reply is an error
reason: post
grants: {http: [{name: api, url: "https://api.example.com"}]}
http: [{endpoint: api, error: noReply}]
subject: {metadata: {name: web}}
expect: {verdict: error, fault: error, messageContains: no reply from endpoint `api`}
---
name: files are listed and read
reason: files
grants: {files: [{name: data, path: data}]}
files: {data/a: é, data/b: ""}
subject: {metadata: {name: web}}
expect: {verdict: skip, message: '[["a","b"],"é",null]'}
---
name: answers combine
reason: answers
subject: {metadata: {name: web}}
expect: {verdict: skip, message: '[["",""],["x","a"],["","b"]]'}
---
name: a forgotten return lets nothing go
reason: nothing
subject: {metadata: {name: web}}
expect: {verdict: error, fault: error, messageContains: "`pod` must return", logContains: returning nothing}
---
name: an exception is an error with its message, and no crash
reason: bug
subject: {metadata: {name: web}}
expect: {verdict: error, fault: error, messageContains: [Error, the bug]}
---
name: a list that has not been read does not seem empty
reason: count
subject: {metadata: {name: web}}
expect: {verdict: error, messageContains: TypeError}
---
name: storage is read
reason: storage
grants: {storage: true}
storage:
  - name: fast
    details: {version: "3"}
    members: [{id: m1, node: worker-1, state: offline, pools: [{size: 2Ki, used: 1Ki}], details: {rack: a}}]
    voters: [m1]
    volumes: [{id: db, kind: snapshot, replicas: [m1], survivesOutage: true}]
subject: {metadata: {name: web}}
expect: {verdict: skip, message: '["fast","3",false,"offline",1024,"a","snapshot","m1",true]'}
---
name: storage that cannot be read is an error
reason: storage
grants: {storage: true}
storageError: no reply
subject: {metadata: {name: web}}
expect: {verdict: error, fault: error, message: "cannot read the node's storage: no reply"}
