{{- /*
Templates, because Helm never upgrades what is in crds/. Kept on uninstall, because deleting a CRD
deletes its requests.
*/}}
{{- if .Values.crds.install }}
{{- range regexSplit "(?m)^---$" (.Files.Get "files/crds.yaml") -1 }}
{{- with fromYaml . }}
{{- $_ := set .metadata "labels" (include "haulout.labels" $ | fromYaml) }}
{{- $_ := set .metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
{{- end }}
