{{/* Names are fixed, because a cluster has one count of outages and so one Haulout. */}}

{{- define "haulout.selector" -}}
app.kubernetes.io/name: haulout
{{- end }}

{{- define "haulout.labels" -}}
{{ include "haulout.selector" . }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* The metadata of an object. Takes (list ROOT NAME NAMESPACE LABELS); the last two may be empty. */}}
{{- define "haulout.metadata" -}}
{{- $labels := merge (include "haulout.labels" (index . 0) | fromYaml) (index . 3) -}}
name: {{ index . 1 }}
{{- with index . 2 }}
namespace: {{ quote . }}
{{- end }}
labels:
  {{- toYaml $labels | nindent 2 }}
{{- end }}

{{/* The metadata of the cluster-scoped object called haulout. */}}
{{- define "haulout.clusterMetadata" -}}
{{ include "haulout.metadata" (list . "haulout" "" dict) }}
{{- end }}

{{/* The metadata of the object called haulout in the operator's namespace. */}}
{{- define "haulout.homeMetadata" -}}
{{ include "haulout.metadata" (list . "haulout" .Release.Namespace dict) }}
{{- end }}

{{/* webhook.url, spelled as the operator spells it, so that neither rewrites the other's. */}}
{{- define "haulout.webhookUrl" -}}
{{ .Values.webhook.url | lower | trimSuffix "/" | trimSuffix ":443" }}
{{- end }}

{{/* Not empty if the operator makes the webhooks' certificate. */}}
{{- define "haulout.makesCertificates" -}}
{{- if and .Values.webhook.enabled (not .Values.webhook.certManager.enabled) }}true{{ end }}
{{- end }}

{{/* Not empty if cert-manager does. */}}
{{- define "haulout.usesCertManager" -}}
{{- if and .Values.webhook.enabled .Values.webhook.certManager.enabled }}true{{ end }}
{{- end }}

{{/* Not empty if it makes the certificate for health events. */}}
{{- define "haulout.makesEventCertificates" -}}
{{- if and .Values.events.enabled (not .Values.events.certManager.enabled) }}true{{ end }}
{{- end }}

{{/* Not empty if it makes either, and so needs a Secret to keep them in. */}}
{{- define "haulout.hasKeyring" -}}
{{- or (include "haulout.makesCertificates" .) (include "haulout.makesEventCertificates" .) }}
{{- end }}

{{- define "haulout.image" -}}
{{- with .Values.image }}
{{- $version := empty .digest | ternary (print ":" (default $.Chart.AppVersion .tag)) (print "@" .digest) -}}
image: {{ print .repository $version | quote }}
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
{{- end }}

{{/*
Who has defined a vendor's kind: its "vendor", or "haulout", which includes nobody yet. It is empty
under `helm template`, which finds nothing whatever is there. Takes (list ROOT CRD-NAME).
*/}}
{{- define "haulout.definer" -}}
{{- $crd := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" (last .) }}
{{- if $crd }}
  {{- $description := first $crd.spec.versions | dig "schema" "openAPIV3Schema" "description" "" }}
  {{- hasSuffix "Defined by Haulout." $description | ternary "haulout" "vendor" }}
{{- else if or (first .).Values.crds.assumeNoVendor (lookup "v1" "Namespace" "" "default") }}
  {{- print "haulout" }}
{{- end }}
{{- end }}
