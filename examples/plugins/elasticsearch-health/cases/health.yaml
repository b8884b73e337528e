name: a node with no Elasticsearch pod may go, and nothing is asked
expect:
  verdict: pass
---
name: a green and settled cluster lets the node go
grants: {http: [{name: elasticsearch, url: "https://search.example.com:9200"}]}
objects:
  - apiVersion: v1
    kind: Pod
    metadata:
      name: logs-es-data-0
      labels: {elasticsearch.k8s.elastic.co/cluster-name: logs}
http:
  - endpoint: elasticsearch
    path: /_cluster/health
    json: {cluster_name: logs, status: green, relocating_shards: 0, initializing_shards: 0, unassigned_shards: 0}
expect:
  verdict: pass
---
name: a yellow cluster holds it
grants: {http: [{name: elasticsearch, url: "https://search.example.com:9200"}]}
objects:
  - apiVersion: v1
    kind: Pod
    metadata:
      name: logs-es-data-0
      labels: {elasticsearch.k8s.elastic.co/cluster-name: logs}
http:
  - endpoint: elasticsearch
    path: /_cluster/health
    json: {cluster_name: logs, status: yellow, relocating_shards: 0, initializing_shards: 1, unassigned_shards: 3}
expect:
  verdict: wait
  retryAfter: 15s
  messageContains: [logs-es-data-0, yellow, 3 unassigned]
---
name: so do shards on the move
grants: {http: [{name: elasticsearch, url: "https://search.example.com:9200"}]}
objects:
  - apiVersion: v1
    kind: Pod
    metadata:
      name: logs-es-data-0
      labels: {elasticsearch.k8s.elastic.co/cluster-name: logs}
http:
  - endpoint: elasticsearch
    path: /_cluster/health
    json: {cluster_name: logs, status: green, relocating_shards: 2, initializing_shards: 0, unassigned_shards: 0}
expect:
  verdict: wait
  messageContains: 2 relocating
---
name: a red cluster needs someone
grants: {http: [{name: elasticsearch, url: "https://search.example.com:9200"}]}
objects:
  - apiVersion: v1
    kind: Pod
    metadata:
      name: logs-es-data-0
      labels: {elasticsearch.k8s.elastic.co/cluster-name: logs}
http:
  - endpoint: elasticsearch
    path: /_cluster/health
    json: {cluster_name: logs, status: red, relocating_shards: 0, initializing_shards: 0, unassigned_shards: 5}
expect:
  verdict: fail
  messageContains: red
---
name: the pods of another cluster do not count
settings: {cluster: metrics}
grants: {http: [{name: elasticsearch, url: "https://search.example.com:9200"}]}
objects:
  - apiVersion: v1
    kind: Pod
    metadata:
      name: logs-es-data-0
      labels: {elasticsearch.k8s.elastic.co/cluster-name: logs}
expect:
  verdict: pass
---
name: a reply that is no health report is an error
grants: {http: [{name: elasticsearch, url: "https://search.example.com:9200"}]}
objects:
  - apiVersion: v1
    kind: Pod
    metadata:
      name: logs-es-data-0
      labels: {elasticsearch.k8s.elastic.co/cluster-name: logs}
http:
  - endpoint: elasticsearch
    path: /_cluster/health
    json: {}
expect:
  verdict: error
  messageContains: no health report
---
name: so is a refusal
grants: {http: [{name: elasticsearch, url: "https://search.example.com:9200"}]}
objects:
  - apiVersion: v1
    kind: Pod
    metadata:
      name: logs-es-data-0
      labels: {elasticsearch.k8s.elastic.co/cluster-name: logs}
http:
  - endpoint: elasticsearch
    path: /_cluster/health
    status: 401
expect:
  verdict: error
  messageContains: answered 401
---
name: another node that is leaving with a member holds it
departingNodes: [worker-2]
grants: {kubernetes: [{apiGroups: [""], resources: [pods], verbs: [list]}]}
objects:
  - apiVersion: v1
    kind: Pod
    metadata:
      name: logs-es-data-0
      labels: {elasticsearch.k8s.elastic.co/cluster-name: logs}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: logs-es-data-1
      labels: {elasticsearch.k8s.elastic.co/cluster-name: logs}
    spec: {nodeName: worker-2}
expect:
  verdict: wait
  messageContains: worker-2
---
name: one cluster's health does not vouch for another's member
grants: {http: [{name: elasticsearch, url: "https://search.example.com:9200"}]}
objects:
  - apiVersion: v1
    kind: Pod
    metadata:
      name: metrics-es-data-0
      labels: {elasticsearch.k8s.elastic.co/cluster-name: metrics}
http:
  - endpoint: elasticsearch
    json: {cluster_name: logs, status: green}
expect:
  verdict: error
  messageContains: set `cluster`
