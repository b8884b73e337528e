# Chart values that serve NodeDrains, and allow the grant in config.yaml. Apply paperstore.yaml first,
# for the namespace.
controllers:
  node-drain: true
grantCeiling:
  kubernetes:
    - {apiGroups: [""], resources: [configmaps], verbs: [get, patch], namespaces: [paperstore]}
