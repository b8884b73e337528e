defaults:
  limits: {timeout: 5m}
  grants:
    kubernetes:
      - apiGroups: ["", example.com, networking.k8s.io]
        resources: [pods, namespaces, configmaps, networkpolicies, mice]
        verbs: [get, list]
  objects:
    - {apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: web, labels: {app: web}}}
    - {apiVersion: v1, kind: Pod, metadata: {name: db, labels: {app: db}}}
    - {apiVersion: v1, kind: Pod, metadata: {name: far, labels: {app: web}}, spec: {nodeName: worker-2}}
    - {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
    - {apiVersion: v1, kind: ConfigMap, metadata: {name: a.b}, data: {k: v}}
    - {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: closed}}
    - {apiVersion: example.com/v1, kind: Mouse, metadata: {name: grey}}
    - apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      metadata: {name: mice.example.com}
      spec: {group: example.com, names: {kind: Mouse, plural: mice}}
---
name: the node's pods, in order
settings: {act: pods}
expect: {verdict: pass, message: "default/db,shop/web"}
---
name: its labels reach the request
node: {metadata: {labels: {test.haulout.dev/act: fail}}}
expect: {verdict: fail}
---
name: the whole node
settings: {act: node-object}
node: {status: {allocatable: {cpu: 4}}}
expect: {verdict: pass, messageContains: ['"name":"worker-1"', '"cpu":"4"', '"type":"Ready"']}
---
name: the whole pods of another node
settings: {act: pod-objects}
node: {metadata: {name: worker-2}}
expect: {verdict: pass, messageContains: '"name":"far"'}
---
name: departing nodes
settings: {act: departing-nodes}
departingNodes: [b, a]
expect: {verdict: pass, message: "a,b"}
---
name: an object with no namespace is in the default one
settings: {act: get, kubernetes: {namespace: default, name: a.b}}
expect: {verdict: pass, messageContains: '{"k":"v"}'}
---
name: and in no other
settings: {act: get, kubernetes: {namespace: shop, name: a.b}}
expect: {verdict: pass, message: "null"}
---
name: a namespace is an object too
settings: {act: get, kubernetes: {resource: namespaces, name: shop}}
expect: {verdict: pass, messageContains: '"kind":"Namespace"'}
---
name: a plural is worked out
settings: {act: list, kubernetes: {apiVersion: networking.k8s.io/v1, resource: networkpolicies}}
expect: {verdict: pass, messageContains: closed}
---
name: or taken from its definition
settings: {act: list, kubernetes: {apiVersion: example.com/v1, resource: mice}}
expect: {verdict: pass, messageContains: grey}
---
name: a resource can be unknown
settings: {act: list, kubernetes: {apiVersion: example.com/v1, resource: mice}}
unknownResources: [mice.example.com]
expect: {verdict: pass, messageContains: UnknownResource}
---
name: selectors narrow a list
settings:
  act: list
  kubernetes: {resource: pods, labelSelector: app in (web), fieldSelector: "spec.nodeName!=worker-2,status.phase=Running", limit: 1}
expect: {verdict: pass, messageContains: ['"name":"web"', '"next":null']}
---
name: to nothing
settings: {act: list, kubernetes: {resource: pods, namespace: shop, labelSelector: app=db}}
expect: {verdict: pass, message: '{"items":[],"next":null}'}
---
name: a malformed selector is refused
settings: {act: list, kubernetes: {resource: pods, fieldSelector: spec.nodeName}}
expect: {verdict: pass, messageContains: 400 Bad Request}
---
name: a page in the middle
settings: {act: list, kubernetes: {resource: pods, limit: 1, cursor: "1"}}
expect: {verdict: pass, messageContains: ['"name":"far"', '"next":"2"']}
