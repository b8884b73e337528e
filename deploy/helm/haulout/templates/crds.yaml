{{- /*
Templates, because Helm never upgrades what is in crds/. Kept on uninstall, because deleting a CRD
deletes its requests.
*/}}
{{- $nodeDrains := "nodedrains.storagenode.io" }}
{{- $maintenances := "nodemaintenances.haulout.dev" }}
{{- $names := list $maintenances }}

{{- /* Its vendor may have defined NodeDrain. Only our definition has status.checkpoint. */}}
{{- $theirs := dict }}
{{- $isOn := and .Values.crds.install (index .Values.controllers "node-drain") }}
{{- $wasOn := false }}
{{- if .Release.IsUpgrade }}
  {{- $installed := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $maintenances }}
  {{- $wasOn = dig "metadata" "annotations" "haulout.dev/crds" "" $installed | contains $nodeDrains }}
{{- end }}
{{- if or $isOn $wasOn }}
  {{- with lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $nodeDrains }}
    {{- if not (first .spec.versions | dig "schema" "openAPIV3Schema" "properties" "status" "properties" "checkpoint" "") }}
      {{- $theirs = . }}
    {{- end }}
  {{- end }}
{{- end }}

{{- /* Helm deletes what a release no longer has, unless the object itself says to keep it. */}}
{{- if and $theirs $wasOn (dig "metadata" "annotations" "helm.sh/resource-policy" "" $theirs | ne "keep") }}
  {{- fail (printf "someone else has replaced the NodeDrain CRD that this release installed, and Helm could now delete it; run `kubectl annotate crd %s helm.sh/resource-policy=keep`, and upgrade again" $nodeDrains) }}
{{- end }}

{{- if $isOn }}
  {{- $names = append $names "storagemigrations.haulout.dev" }}
  {{- /* `helm template` finds nothing, whatever is there. */}}
  {{- if and (not $theirs) (or .Values.crds.assumeNoVendor (lookup "v1" "Namespace" "" "default")) }}
    {{- $names = append $names $nodeDrains }}
  {{- end }}
{{- end }}

{{- if .Values.crds.install }}
{{- range regexSplit "(?m)^---$" (.Files.Get "files/crds.yaml") -1 }}
{{- with fromYaml . }}
{{- if has .metadata.name $names }}
{{- $annotations := dict "helm.sh/resource-policy" "keep" }}
{{- if eq .metadata.name $maintenances }}
  {{- $_ := set $annotations "haulout.dev/crds" (join "," $names) }}
{{- end }}
{{- $_ := set .metadata "labels" (include "haulout.labels" $ | fromYaml) }}
{{- $_ := set .metadata "annotations" $annotations }}
---
{{ toYaml . }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
