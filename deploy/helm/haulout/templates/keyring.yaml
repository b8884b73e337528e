{{- if include "haulout.hasKeyring" . }}
# The operator fills it. It has no data here, so that an upgrade leaves the keys alone.
apiVersion: v1
kind: Secret
metadata:
  {{- include "haulout.metadata" (list . "haulout-webhook" .Release.Namespace dict) | nindent 2 }}
type: Opaque
{{- end }}
