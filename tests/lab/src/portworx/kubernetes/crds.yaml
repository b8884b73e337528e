apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: storageclusters.core.libopenstorage.org}
spec:
  group: core.libopenstorage.org
  scope: Namespaced
  names: {kind: StorageCluster, plural: storageclusters, shortNames: [stc]}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: volumeplacementstrategies.portworx.io}
spec:
  group: portworx.io
  scope: Cluster
  names: {kind: VolumePlacementStrategy, plural: volumeplacementstrategies, shortNames: [vps]}
  versions:
    - name: v1beta2
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
