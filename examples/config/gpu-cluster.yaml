# A configuration for a cluster with a GPU pool and a database pool. Load it with:
#   kubectl -n haulout-system create configmap haulout --from-file=config.yaml=gpu-cluster.yaml
# The chart's grantCeiling.http must allow the URL of Prometheus.
plugins:
  - name: planned-change
    source: builtin:cel
    nodeSelector: {matchLabels: {pool: database}}
    settings:
      expression: reason.startsWith("CHG-")
      message: give the number of the approved change as the reason
  - name: critical-alerts
    source: builtin:prometheus
    nodeSelector: {matchLabels: {pool: gpu}}
    settings:
      alerts: {matchLabels: {severity: critical}}
    grants:
      http: [{name: prometheus, url: "http://prometheus.monitoring:9090"}]
  - name: calendar
    source: builtin:maintenance-windows
    nodeSelector: {matchLabels: {pool: database}}
    settings:
      timeZone: Europe/Berlin
      windows: [{days: [Mon-Thu], from: "22:00", to: "04:00"}]
      freezes: [{from: 2026-12-19, to: 2027-01-03, reason: year-end close}]
  # An autoscaler adds nodes once pods are Pending, so a lack of room is only worth reporting.
  - {name: capacity, mode: monitor}

budgets:
  - {name: everything, maxParallel: 10%, maxUnavailable: 20%}
  - {name: gpus, nodeSelector: {matchLabels: {pool: gpu}}, maxParallel: 2, pause: 5m}
  - {name: zones, topologyKey: topology.kubernetes.io/zone, maxParallel: 25%, oneDomainAtATime: true}

drain:
  # Training jobs checkpoint slowly, and their emptyDirs are only shared memory.
  deadline: 6h
  deleteEmptyDirData: true

cordon:
  labels: {node.kubernetes.io/exclude-from-external-load-balancers: "true"}
