{{- include "haulout.checkCeiling" .Values.grantCeiling -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "haulout.homeMetadata" . | nindent 2 }}
{{- include "haulout.role" (list . "haulout" "" (include "haulout.clusterRules" .)) }}
{{- include "haulout.role" (list . "haulout" .Release.Namespace (include "haulout.homeRules" .)) }}
{{- if include "haulout.hasRequests" . }}
{{- $namespace := .Values.maintenanceRequest.leaseNamespace | default .Release.Namespace }}
{{- include "haulout.role" (list . "haulout-leases" $namespace (include "haulout.leaseRules" .)) }}
{{- end }}
{{- include "haulout.roles" (list . "haulout-extra" .Values.rbac.extraRules) }}

{{- /* The operator watches whatever a waiting check has read, so each read brings list and watch. */}}
{{- $granted := list }}
{{- range $rule := .Values.grantCeiling.kubernetes }}
  {{- $verbs := $rule.verbs }}
  {{- if without $verbs "create" "patch" "delete" }}
    {{- $verbs = concat $verbs (list "list" "watch") | uniq }}
  {{- end }}
  {{- $granted = append $granted (set (deepCopy $rule) "verbs" $verbs) }}
{{- end }}
{{- include "haulout.roles" (list . "haulout-grants" $granted) }}

{{- /* A backend's credential may stay in its vendor's namespace. */}}
{{- $secretsIn := dict }}
{{- range .Values.grantCeiling.secrets }}
  {{- if contains "/" . }}
    {{- $_ := set $secretsIn (dir .) (append (get $secretsIn (dir .) | default list) (base .)) }}
  {{- end }}
{{- end }}
{{- range $namespace, $names := $secretsIn }}
{{- $rule := dict "apiGroups" (list "") "resources" (list "secrets") "resourceNames" $names "verbs" (list "get") }}
{{- include "haulout.role" (list $ "haulout-secrets" $namespace (toYaml (list $rule))) }}
{{- end }}

{{- /* These outlast the controller, so that turning it off takes its budgets away. */}}
{{- $guarded := .Values.rbac.guardedNamespaces }}
{{- if .Values.drivers.simplyblock.enabled }}
  {{- $guarded = append $guarded .Values.drivers.simplyblock.namespace }}
{{- end }}
{{- range uniq $guarded }}
{{- include "haulout.role" (list $ "haulout-guards" . (include "haulout.guardRules" $)) }}
{{- end }}
