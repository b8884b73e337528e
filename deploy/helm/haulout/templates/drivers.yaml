{{- /* What the bundled drivers ask of the Kubernetes API. They are taken at their word, so this is their bound. */}}
{{- with .Values.drivers.portworx }}
{{- if .enabled }}
{{- if not .namespace }}
  {{- fail "drivers.portworx.namespace is empty; name the namespace of the StorageCluster" }}
{{- end }}
{{- if has $.Release.Namespace (list .namespace .cloudDriveNamespace) }}
  {{- fail (printf "drivers.portworx: no driver may write in Haulout's own namespace, %s; install Haulout in another" $.Release.Namespace) }}
{{- end }}
{{- include "haulout.role" (list $ "haulout-portworx" "" (include "haulout.portworxClusterRules" .)) }}
{{- include "haulout.role" (list $ "haulout-portworx" .namespace (include "haulout.portworxHomeRules" .)) }}
{{- range compact (list .namespace .cloudDriveNamespace) | uniq }}
{{- include "haulout.role" (list $ "haulout-portworx-cloud-drives" . (include "haulout.portworxCloudDriveRules" $.Values.drivers.portworx)) }}
{{- end }}
{{- end }}
{{- end }}
{{- with .Values.drivers.simplyblock }}
{{- if .enabled }}
{{- if eq $.Release.Namespace .namespace }}
  {{- fail (printf "drivers.simplyblock: no driver may write in Haulout's own namespace, %s; install Haulout in another" $.Release.Namespace) }}
{{- end }}
{{- include "haulout.role" (list $ "haulout-simplyblock" "" (include "haulout.simplyblockClusterRules" .)) }}
{{- include "haulout.role" (list $ "haulout-simplyblock" .namespace (include "haulout.simplyblockHomeRules" .)) }}
{{- end }}
{{- end }}
{{- with .Values.drivers.longhorn }}
{{- if .enabled }}
{{- if eq $.Release.Namespace .namespace }}
  {{- fail (printf "drivers.longhorn: no driver may write in Haulout's own namespace, %s; install Haulout in another" $.Release.Namespace) }}
{{- end }}
{{- include "haulout.role" (list $ "haulout-longhorn" .namespace (include "haulout.longhornHomeRules" .)) }}
{{- end }}
{{- end }}
