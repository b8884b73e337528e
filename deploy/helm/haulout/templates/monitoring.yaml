{{- $namespace := .Release.Namespace }}
{{- with .Values.monitoring.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "haulout.metadata" (list $ "haulout" $namespace .labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "haulout.selector" $ | nindent 6 }}
  endpoints:
    - {port: metrics, path: /metrics, interval: {{ .interval }}}
{{- end }}
{{- end }}
{{- with .Values.monitoring.prometheusRule }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "haulout.metadata" (list $ "haulout" $namespace .labels) | nindent 2 }}
spec:
  {{- $rules := $.Files.Get "files/alerts.yaml" | fromYaml }}
  {{- $stuckAfter := .stuckAfter }}
  {{- range $group := $rules.groups }}
  {{- range $group.rules }}
    {{- /* Alertmanager routes by namespace, which the rules' sums drop. */}}
    {{- $_ := set .labels "namespace" $namespace }}
    {{- if or (eq .alert "HauloutDrainStuck") (dig "cause" "" .labels | eq "blocked") }}{{ $_ := set . "for" $stuckAfter }}{{ end }}
  {{- end }}
  {{- end }}
  {{- toYaml $rules | nindent 2 }}
{{- end }}
{{- end }}
{{- with .Values.monitoring.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "haulout.metadata" (list $ "haulout-dashboard" $namespace .labels) | nindent 2 }}
  {{- with .annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  {{- ($.Files.Glob "files/dashboard.json").AsConfig | nindent 2 }}
{{- end }}
{{- end }}
