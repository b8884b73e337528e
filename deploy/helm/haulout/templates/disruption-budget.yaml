{{- if .Values.podDisruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "haulout.homeMetadata" . | nindent 2 }}
spec:
  # Unlike minAvailable, this lets a lone replica go.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "haulout.selector" . | nindent 6 }}
{{- end }}
