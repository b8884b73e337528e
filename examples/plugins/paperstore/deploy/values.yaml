# Chart values that allow the grant in config.yaml. Apply paperstore.yaml first, for the namespace.
grantCeiling:
  kubernetes:
    - {apiGroups: [""], resources: [configmaps], verbs: [get, patch], namespaces: [paperstore]}
