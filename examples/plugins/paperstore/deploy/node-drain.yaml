# Empties member m1, wipes its node and makes a new member there.
apiVersion: storagenode.io/v1
kind: NodeDrain
metadata:
  namespace: paperstore
  name: worker-1
spec:
  type: PXStoreMigration
  sourceNodes: [m1]
