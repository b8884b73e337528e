name: an approved ticket lets the node go
grants:
  kubernetes: [{apiGroups: [""], resources: [configmaps], verbs: [get], namespaces: [ops]}]
  http: [{name: api, url: "https://changes.example.com/api"}]
objects:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {namespace: ops, name: change-tickets}
    data: {worker-1: CHG-7}
http:
  - {endpoint: api, path: /tickets, query: {number: CHG-7}, json: {state: approved}}
expect:
  verdict: pass
---
name: an open ticket holds it
grants:
  kubernetes: [{apiGroups: [""], resources: [configmaps], verbs: [get], namespaces: [ops]}]
  http: [{name: api, url: "https://changes.example.com/api"}]
objects:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {namespace: ops, name: change-tickets}
    data: {worker-1: CHG-7}
http:
  - {endpoint: api, path: /tickets, query: {number: CHG-7}, json: {state: open}}
expect:
  verdict: wait
  message: ticket CHG-7 is open and needs approval
---
name: a failing API is an error
grants:
  kubernetes: [{apiGroups: [""], resources: [configmaps], verbs: [get], namespaces: [ops]}]
  http: [{name: api, url: "https://changes.example.com/api"}]
objects:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {namespace: ops, name: change-tickets}
    data: {worker-1: CHG-7}
http:
  - {endpoint: api, path: /tickets, query: {number: CHG-7}, status: 503}
expect:
  verdict: error
  messageContains: answered 503
---
name: a node without a ticket needs one
grants:
  kubernetes: [{apiGroups: [""], resources: [configmaps], verbs: [get], namespaces: [ops]}]
  http: [{name: api, url: "https://changes.example.com/api"}]
expect:
  verdict: fail
  messageContains: ConfigMap ops/change-tickets
