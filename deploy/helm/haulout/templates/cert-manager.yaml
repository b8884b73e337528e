{{- $namespace := .Release.Namespace }}
{{- $wanted := dict }}
{{- if include "haulout.usesCertManager" . }}
  {{- $host := (urlParse .Values.webhook.url).hostname | default (printf "haulout.%s.svc" $namespace) }}
  {{- $_ := set $wanted "haulout-webhook-tls" (dict "hosts" (list $host) "issuer" .Values.webhook.certManager.issuerRef) }}
{{- end }}
{{- if and .Values.events.enabled .Values.events.certManager.enabled }}
  {{- $host := printf "haulout-events.%s.svc" $namespace }}
  {{- $hosts := list $host (print $host ".cluster.local") }}
  {{- $_ := set $wanted "haulout-events-tls" (dict "hosts" $hosts "issuer" .Values.events.certManager.issuerRef) }}
{{- end }}
{{- $needsCa := false }}
{{- range $name, $it := $wanted }}
{{- $needsCa = or $needsCa (empty $it.issuer) }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "haulout.metadata" (list $ $name $namespace dict) | nindent 2 }}
spec:
  secretName: {{ $name }}
  {{ regexMatch "^[0-9.]+$|:" (first $it.hosts) | ternary "ipAddresses" "dnsNames" }}: {{ toJson $it.hosts }}
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  issuerRef:
    {{- $it.issuer | default (dict "kind" "Issuer" "name" "haulout-webhook-ca") | toYaml | nindent 4 }}
{{- end }}
{{- if $needsCa }}
---
# A long-lived CA, so that callers trust a renewed certificate before any pod has it.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "haulout.metadata" (list . "haulout-self-signed" $namespace dict) | nindent 2 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "haulout.metadata" (list . "haulout-webhook-ca" $namespace dict) | nindent 2 }}
spec:
  isCA: true
  commonName: haulout-webhook-ca
  secretName: haulout-webhook-ca
  duration: 87600h
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: haulout-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  {{- include "haulout.metadata" (list . "haulout-webhook-ca" $namespace dict) | nindent 2 }}
spec:
  ca: {secretName: haulout-webhook-ca}
{{- end }}
