# The operator's configuration. `plugin build` makes dist/paperstore.wasm, for its plugin folder.
backends:
  - name: paper
    source: file:paperstore.wasm
    grants:
      kubernetes:
        - {apiGroups: [""], resources: [configmaps], verbs: [get, patch], namespaces: [paperstore]}
