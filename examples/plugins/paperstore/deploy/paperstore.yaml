# A Paperstore of four members. Change the node names to those of a throwaway cluster.
apiVersion: v1
kind: Namespace
metadata:
  name: paperstore
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: paperstore
  name: paperstore
data:
  state.json: |
    {
      "drives": {
        "worker-1": {"size": 107374182400},
        "worker-2": {"size": 107374182400},
        "worker-3": {"size": 107374182400},
        "worker-4": {"size": 107374182400}
      },
      "members": {
        "m1": {"node": "worker-1"},
        "m2": {"node": "worker-2"},
        "m3": {"node": "worker-3"},
        "m4": {"node": "worker-4"}
      },
      "volumes": {
        "ledger": {"used": 5368709120, "replication": 3, "replicas": ["m1", "m2", "m3"]},
        "logs": {"used": 2147483648, "replication": 2, "replicas": ["m3", "m4"]},
        "orders": {"used": 10737418240, "replication": 2, "replicas": ["m1", "m2"], "attachedTo": "m1"},
        "scratch": {"used": 1073741824, "replication": 1, "replicas": ["m1"]}
      }
    }
