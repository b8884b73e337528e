# A configuration for a cluster with a GPU pool and a database pool. Load it with:
#   kubectl -n haulout-system create configmap haulout --from-file=config.yaml=gpu-cluster.yaml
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
  # An autoscaler adds nodes once pods are Pending, so a lack of room is only worth reporting.
  - {name: capacity, mode: monitor}

budgets:
  - {name: everything, maxParallel: 10%, maxUnavailable: 20%}
  - {name: gpus, nodeSelector: {matchLabels: {pool: gpu}}, maxParallel: 2}

drain:
  # Training jobs checkpoint slowly, and their emptyDirs are only shared memory.
  deadline: 6h
  deleteEmptyDirData: true

cordon:
  labels: {node.kubernetes.io/exclude-from-external-load-balancers: "true"}
