apiVersion: v1
kind: ConfigMap
metadata:
  name: haulout
  namespace: haulout-system
data:
  config.yaml: |
    plugins:
      - name: change-freeze
        source: file:change-freeze.wasm
        settings:
          exempt: [worker-1]
