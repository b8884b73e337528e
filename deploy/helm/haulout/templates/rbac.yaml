{{- include "haulout.checkCeiling" .Values.grantCeiling -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "haulout.homeMetadata" . | nindent 2 }}
{{- include "haulout.role" (list . "haulout" "" (include "haulout.clusterRules" .)) }}
{{- include "haulout.role" (list . "haulout" .Release.Namespace (include "haulout.homeRules" .)) }}

{{- /* The operator watches whatever a waiting check has read, so each read brings list and watch. */}}
{{- $rulesIn := dict }}
{{- range $rule := .Values.grantCeiling.kubernetes }}
  {{- $verbs := concat $rule.verbs (list "list" "watch") | uniq }}
  {{- $right := dict "apiGroups" $rule.apiGroups "resources" $rule.resources "verbs" $verbs }}
  {{- range default (list "") $rule.namespaces }}
    {{- $_ := set $rulesIn . (append (get $rulesIn . | default list) $right) }}
  {{- end }}
{{- end }}
{{- range $namespace, $rules := $rulesIn }}
{{- include "haulout.role" (list $ "haulout-grants" $namespace (toYaml $rules)) }}
{{- end }}
