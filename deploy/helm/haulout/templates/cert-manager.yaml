{{- if include "haulout.usesCertManager" . }}
{{- $namespace := .Release.Namespace }}
{{- $issuer := .Values.webhook.certManager.issuerRef }}
{{- if not $issuer }}
{{- $issuer = dict "kind" "Issuer" "name" "haulout-webhook-ca" }}
# A long-lived CA, so that the API server trusts a renewed certificate before any pod has it.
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
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "haulout.metadata" (list . "haulout-webhook-tls" $namespace dict) | nindent 2 }}
spec:
  secretName: haulout-webhook-tls
  {{- $host := (urlParse .Values.webhook.url).hostname | default (printf "haulout.%s.svc" $namespace) }}
  {{ regexMatch "^[0-9.]+$|:" $host | ternary "ipAddresses" "dnsNames" }}: [{{ quote $host }}]
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  issuerRef:
    {{- toYaml $issuer | nindent 4 }}
{{- end }}
