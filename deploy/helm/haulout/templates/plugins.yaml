{{- /* Helm stores each plugin twice, as a value and as a manifest, in a Secret of at most 1 MiB. */}}
{{- $room := 450000 }}
{{- range $name, $plugin := .Values.plugins }}
{{- $component := nospace $plugin.component }}
{{- if not (regexMatch "^(AGFzb|H4sI)[A-Za-z0-9+/]*=*$" $component) }}
  {{- fail (printf "plugins.%s.component is not a component in base64; make it with `gzip -c %s.wasm | base64`" $name $name) }}
{{- end }}
{{- $room = sub $room (len $component) }}
{{- if lt $room 0 }}
  {{- fail (printf "plugins.%s does not fit: a Helm release has room for 450,000 characters of plugins in all. Gzip it, or ship it with `haulout plugin configmap`, `haulout plugin push` or volumes.plugins" $name) }}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- $labels := dict "haulout.dev/plugin" "true" }}
  {{- include "haulout.metadata" (list $ (print "haulout-plugin-" $name) $.Release.Namespace $labels) | nindent 2 }}
binaryData:
  {{ $name }}.wasm: {{ $component }}
{{- with $plugin.signature }}
data:
  {{ $name }}.wasm.{{ hasPrefix "{" (trim .) | ternary "sigstore.json" "sig" }}: {{ toJson . }}
{{- end }}
{{- end }}
