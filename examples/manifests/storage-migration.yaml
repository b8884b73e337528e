# Converts the one backend in the configuration, as soon as its checks pass.
apiVersion: haulout.dev/v1alpha1
kind: StorageMigration
metadata:
  name: store-v2
  namespace: portworx
spec:
  maxStoragelessNodes: 2
