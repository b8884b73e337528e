apiVersion: v1
kind: Service
metadata:
  {{- include "haulout.homeMetadata" . | nindent 2 }}
spec:
  selector:
    {{- include "haulout.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics, protocol: TCP}
    {{- if .Values.webhook.enabled }}
    - {name: webhook, port: 443, targetPort: webhook, protocol: TCP}
    {{- end }}
