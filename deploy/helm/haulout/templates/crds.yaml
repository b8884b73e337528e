{{- /*
Templates, because Helm never upgrades what is in crds/. Kept on uninstall, because deleting a CRD
deletes its requests.
*/}}
{{- $crd := list "apiextensions.k8s.io/v1" "CustomResourceDefinition" }}
{{- $maintenances := "nodemaintenances.haulout.dev" }}
{{- $names := list $maintenances "workerdrains.haulout.dev" }}
{{- $drains := index .Values.controllers "node-drain" }}
{{- if $drains }}
  {{- $names = append $names "storagemigrations.haulout.dev" }}
{{- end }}

{{- $installed := list }}
{{- if .Release.IsUpgrade }}
  {{- $record := lookup (first $crd) (last $crd) "" $maintenances }}
  {{- $installed = dig "metadata" "annotations" "haulout.dev/crds" "" $record | splitList "," }}
{{- end }}

{{- /* Vendors' kinds, and whether each is wanted. Its vendor may have defined it. */}}
{{- $mirrors := include "haulout.mirrors" . }}
{{- $shared := dict
  "nodedrains.storagenode.io" $drains
  "storageclusters.storage.simplyblock.io" $mirrors
  "storagenodesets.storage.simplyblock.io" $mirrors
  "storagenodes.storage.simplyblock.io" $mirrors
  "storagenodeops.storage.simplyblock.io" (index .Values.controllers "storage-node-ops")
}}
{{- range $name, $isWanted := $shared }}
  {{- $isOn := and $.Values.crds.install $isWanted }}
  {{- $theirs := dict }}
  {{- if or $isOn (has $name $installed) }}
    {{- with lookup (first $crd) (last $crd) "" $name }}
      {{- if not (first .spec.versions | dig "schema" "openAPIV3Schema" "description" "" | hasSuffix "Defined by Haulout.") }}
        {{- $theirs = . }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- /* Helm deletes what a release no longer has, unless the object itself says to keep it. */}}
  {{- if and $theirs (has $name $installed) (dig "metadata" "annotations" "helm.sh/resource-policy" "" $theirs | ne "keep") }}
    {{- fail (printf "someone else has replaced the %s CRD that this release installed, and Helm could now delete it; run `kubectl annotate crd %s helm.sh/resource-policy=keep`, and upgrade again" $theirs.spec.names.kind $name) }}
  {{- end }}
  {{- /* `helm template` finds nothing, whatever is there. */}}
  {{- if and $isOn (not $theirs) (or $.Values.crds.assumeNoVendor (lookup "v1" "Namespace" "" "default")) }}
    {{- $names = append $names $name }}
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
