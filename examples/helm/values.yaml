# A GPU cluster that asks its ticket system before each drain, and is watched by Prometheus.
image:
  repository: registry.example.com/platform/haulout

config:
  budgets:
    - {name: everything, maxParallel: 10%, maxUnavailable: 20%}
    - {name: gpus, nodeSelector: {matchLabels: {pool: gpu}}, maxParallel: 2}
  plugins:
    - name: tickets
      source: file:tickets.wasm
      nodeSelector: {matchLabels: {pool: gpu}}
      grants:
        kubernetes: [{apiGroups: [""], resources: [configmaps], verbs: [get], namespaces: [ops]}]
        http: [{name: api, url: "https://tickets.example.com/v1", bearerSecret: {name: tickets, key: token}}]

volumes:
  plugins: {configMap: {name: plugins}}

grantCeiling:
  kubernetes: [{apiGroups: [""], resources: [configmaps], verbs: [get], namespaces: [ops]}]
  http: [https://tickets.example.com/v1]
  secrets: [tickets]

monitoring:
  serviceMonitor: {enabled: true, labels: {release: prometheus}}
  prometheusRule: {enabled: true, labels: {release: prometheus}, stuckAfter: 45m}
  dashboard: {enabled: true}
