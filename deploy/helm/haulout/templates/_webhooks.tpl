{{/*
A configuration of webhooks. Takes (list ROOT STAGE VERB RESOURCES), where STAGE is Validating or
Mutating, VERB begins their paths, and each resource is GROUP/VERSION/PLURAL.
*/}}
{{- define "haulout.webhooks" -}}
{{- $root := index . 0 }}
{{- $verb := index . 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ index . 1 }}WebhookConfiguration
metadata:
  {{- include "haulout.clusterMetadata" $root | nindent 2 }}
  {{- if include "haulout.usesCertManager" $root }}
  annotations:
    cert-manager.io/inject-ca-from: {{ $root.Release.Namespace }}/haulout-webhook-tls
  {{- end }}
{{- with index . 3 }}
webhooks:
  {{- range . }}
  {{- $path := printf "/%s/%s" $verb (base .) }}
  - name: {{ base . }}.haulout.dev
    # There is no caBundle here, so that an upgrade leaves the one in the cluster alone.
    clientConfig:
      {{- with include "haulout.webhookUrl" $root }}
      url: {{ print . $path | quote }}
      {{- else }}
      service:
        name: haulout
        namespace: {{ quote $root.Release.Namespace }}
        port: 443
        path: {{ $path }}
      {{- end }}
    rules:
      - apiGroups: [{{ dir (dir .) }}]
        apiVersions: [{{ base (dir .) }}]
        resources: [{{ base . }}]
        operations: [CREATE, UPDATE]
        scope: Cluster
    # Finalizers come and go without it, so a release never depends on the webhook.
    matchConditions:
      - name: spec-changes
        expression: oldObject == null || object.?spec != oldObject.?spec
    failurePolicy: {{ $root.Values.webhook.failurePolicy }}
    timeoutSeconds: 5
    sideEffects: None
    admissionReviewVersions: [v1]
  {{- end }}
{{- end }}
{{- end }}
