{{- with .Values.config }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "haulout.homeMetadata" $ | nindent 2 }}
data:
  {{- $text := kindIs "string" . | ternary . (printf "%s\n" (toYaml .)) }}
  config.yaml: {{ toJson $text }}
{{- end }}
