# While this exists, worker-1 is wanted out of service. Deleting it brings the node back.
apiVersion: haulout.dev/v1alpha1
kind: NodeMaintenance
metadata:
  name: worker-1
spec:
  nodeName: worker-1
  reason: kernel upgrade
  drain:
    deadline: 30m
