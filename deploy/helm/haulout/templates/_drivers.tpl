{{/* The rights of the bundled Portworx driver. Each takes drivers.portworx. */}}

{{- define "haulout.portworxClusterRules" -}}
- {apiGroups: [""], resources: [nodes], verbs: [get, list, patch]}
- {apiGroups: [""], resources: [persistentvolumes], verbs: [get, list]}
- {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [list]}
- {apiGroups: [portworx.io], resources: [volumeplacementstrategies], verbs: [list]}
- {apiGroups: [stork.libopenstorage.org], resources: [volumesnapshotschedules], verbs: [list]}
{{- end }}

{{- define "haulout.portworxHomeRules" -}}
- {apiGroups: [core.libopenstorage.org], resources: [storageclusters], verbs: [get, patch]}
- {apiGroups: [""], resources: [pods], verbs: [list]}
- {apiGroups: [batch], resources: [jobs], verbs: [get, create, delete]}
{{- end }}

{{- define "haulout.portworxCloudDriveRules" -}}
- apiGroups: [""]
  resources: [configmaps]
  {{- with .cloudDriveConfigMap }}
  resourceNames: [{{ quote . }}]
  {{- end }}
  verbs: [get, patch]
{{- end }}

{{/* The rights of the bundled simplyblock driver. */}}

{{- define "haulout.simplyblockClusterRules" -}}
- {apiGroups: [""], resources: [nodes], verbs: [get, list, patch]}
- {apiGroups: [""], resources: [persistentvolumes], verbs: [list]}
- {apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [list]}
{{- end }}

{{- define "haulout.simplyblockHomeRules" -}}
- {apiGroups: [batch], resources: [jobs], verbs: [list, create, delete]}
{{- end }}

{{/* The rights of the bundled Longhorn driver, all in Longhorn's namespace. */}}

{{- define "haulout.longhornHomeRules" -}}
- {apiGroups: [longhorn.io], resources: [nodes], verbs: [get, list, patch]}
- {apiGroups: [longhorn.io], resources: [volumes], verbs: [list]}
- {apiGroups: [longhorn.io], resources: [replicas], verbs: [list]}
- {apiGroups: [""], resources: [pods], verbs: [list]}
{{- end }}
