{{/* Health events: taking them in, and publishing those of MaintenanceRequests. */}}

{{/* Refuses values that would render, and then not work. */}}
{{- define "haulout.checkHealth" -}}
{{- $events := .Values.events }}
{{- $requests := .Values.maintenanceRequest }}
{{- if and $events.enabled (not .Values.controllers.quarantine) }}
  {{- fail "events.enabled needs controllers.quarantine, or nothing would act on the events; turn that on" }}
{{- end }}
{{- if and $events.relay.enabled (not $events.enabled) }}
  {{- fail "events.relay.enabled needs events.enabled, which is what the relay sends to; turn that on" }}
{{- end }}
{{- if and $events.relay.enabled (eq $requests.publishTo "socket") (eq $events.relay.socketPath $requests.socketPath) }}
  {{- fail "events.relay would take the socket that maintenanceRequest.publishTo expects NVSentinel at; publish to haulout, or turn the relay off" }}
{{- end }}
{{- if eq $requests.publishTo "deployment" }}
  {{- if not $requests.auth.enabled }}
    {{- fail "maintenanceRequest.auth.enabled is false, but NVSentinel's deployment takes no event without a token; set it to true" }}
  {{- end }}
  {{- if eq (empty $requests.deployment.ca) (not $requests.deployment.insecure) }}
    {{- fail "maintenanceRequest.deployment needs either ca, a volume with the connector's ca.crt such as {configMap: {name: nvsentinel-ca}}, or insecure: true" }}
  {{- end }}
{{- end }}
{{- if eq $requests.publishTo "haulout" }}
  {{- range $name, $owesClear := include "haulout.openRequests" . | fromJson }}
    {{- if $owesClear }}
      {{- fail (printf "MaintenanceRequest %s was published to NVSentinel, which must still get its clearing event; delete it before you set maintenanceRequest.publishTo to haulout" $name) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}

{{/* The MaintenanceRequests that Haulout has taken up, and whether each owes NVSentinel a clear, as JSON. */}}
{{- define "haulout.openRequests" -}}
{{- $open := dict }}
{{- if lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "maintenancerequests.nvsentinel.dgxc.nvidia.com" }}
  {{- range $request := (lookup "nvsentinel.dgxc.nvidia.com/v1" "MaintenanceRequest" "" "").items }}
    {{- /* The vendor's CRD drops our fields from the status. */}}
    {{- $kept := dig "metadata" "annotations" "haulout.dev/status" "{}" $request | fromJson }}
    {{- with dig "status" "checkpoint" $kept.checkpoint $request }}
      {{- $_ := set $open $request.metadata.name (default false .owesClear) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- toJson $open }}
{{- end }}

{{/* Not empty if the operator has MaintenanceRequests to serve or, with that off, to let go. */}}
{{- define "haulout.hasRequests" -}}
{{- if or (index .Values.controllers "maintenance-request") (include "haulout.openRequests" . | fromJson) }}true{{ end }}
{{- end }}

{{/* socket or deployment if it publishes them to NVSentinel, and otherwise empty. */}}
{{- define "haulout.connector" -}}
{{- $to := .Values.maintenanceRequest.publishTo }}
{{- if and (ne $to "haulout") (include "haulout.hasRequests" .) }}{{ $to }}{{ end }}
{{- end }}

{{/* What that adds to the operator's pod, as YAML: labels, args, env, mounts and volumes. */}}
{{- define "haulout.publishing" -}}
{{- $to := include "haulout.connector" . }}
{{- with .Values.maintenanceRequest }}
{{- $hasToken := and $to .auth.enabled }}
{{- $isRemote := eq $to "deployment" }}
labels:
  {{- if $isRemote }}
  nvsentinel.nvidia.com/health-publisher: "true"
  {{- end }}
args:
  {{- if eq $to "socket" }}
  - --platform-connector-socket=/var/run/nvsentinel/{{ base .socketPath }}
  {{- end }}
  {{- if $hasToken }}
  - --platform-connector-token-path={{ include "haulout.tokenFolder" $ }}/token
  {{- end }}
env:
  {{- if $isRemote }}
  - {name: HEALTH_PUBLISH_TARGET, value: {{ quote .deployment.target }}}
  - {name: HEALTH_PUBLISH_TOKEN_PATH, value: {{ include "haulout.tokenFolder" $ }}/token}
  {{- if .deployment.ca }}
  - {name: HEALTH_PUBLISH_TLS_CA_FILE, value: /connector-ca/ca.crt}
  {{- else }}
  - {name: HEALTH_PUBLISH_INSECURE, value: "true"}
  {{- end }}
  {{- with .deployment.serverName }}
  - {name: HEALTH_PUBLISH_TLS_SERVER_NAME, value: {{ quote . }}}
  {{- end }}
  {{- end }}
mounts:
  {{- if eq $to "socket" }}
  - {name: connector-socket, mountPath: /var/run/nvsentinel, readOnly: true}
  {{- else if and $isRemote .deployment.ca }}
  - {name: connector-ca, mountPath: /connector-ca, readOnly: true}
  {{- end }}
  {{- if $hasToken }}
  - {name: connector-token, mountPath: {{ include "haulout.tokenFolder" $ }}, readOnly: true}
  {{- end }}
volumes:
  {{- if eq $to "socket" }}
  - {{ include "haulout.socketVolume" .socketPath }}
  {{- else if and $isRemote .deployment.ca }}
  - {{ merge (dict "name" "connector-ca") .deployment.ca | toJson }}
  {{- end }}
  {{- if $hasToken }}
  - {{ include "haulout.tokenVolume" (list .auth.audience .auth.tokenExpirationSeconds) }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "haulout.tokenFolder" -}}
/var/run/secrets/nvsentinel/platform-connector
{{- end }}

{{/* A token for a platform connector. Takes (list AUDIENCE SECONDS). */}}
{{- define "haulout.tokenVolume" -}}
{{- $token := dict "path" "token" "audience" (first .) "expirationSeconds" (last . | int) }}
{{- dict "name" "connector-token" "projected" (dict "sources" (list (dict "serviceAccountToken" $token))) | toJson }}
{{- end }}

{{/* The folder of a socket on the node: a mount of the socket itself would not outlast its server. Takes its path. */}}
{{- define "haulout.socketVolume" -}}
{name: connector-socket, hostPath: {path: {{ dir . | quote }}, type: DirectoryOrCreate}}
{{- end }}
