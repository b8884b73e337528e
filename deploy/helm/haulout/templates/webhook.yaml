{{- if .Values.webhook.enabled }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "haulout.clusterMetadata" . | nindent 2 }}
  {{- if include "haulout.usesCertManager" . }}
  annotations:
    cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/haulout-webhook-tls
  {{- end }}
webhooks:
  - name: nodemaintenances.haulout.dev
    # There is no caBundle here, so that an upgrade leaves the one in the cluster alone.
    clientConfig:
      {{- with include "haulout.webhookUrl" . }}
      url: {{ print . "/validate/nodemaintenances" | quote }}
      {{- else }}
      service:
        name: haulout
        namespace: {{ quote .Release.Namespace }}
        port: 443
        path: /validate/nodemaintenances
      {{- end }}
    rules:
      - apiGroups: [haulout.dev]
        apiVersions: [v1alpha1]
        resources: [nodemaintenances]
        operations: [CREATE, UPDATE]
        scope: Cluster
    # Finalizers come and go without it, so a release never depends on the webhook.
    matchConditions:
      - name: spec-changes
        expression: oldObject == null || object.spec != oldObject.spec
    failurePolicy: {{ .Values.webhook.failurePolicy }}
    timeoutSeconds: 5
    sideEffects: None
    admissionReviewVersions: [v1]
{{- end }}
{{- if include "haulout.makesCertificates" . }}
---
# The operator fills it. It has no data here, so that an upgrade leaves the keys alone.
apiVersion: v1
kind: Secret
metadata:
  {{- include "haulout.metadata" (list . "haulout-webhook" .Release.Namespace dict) | nindent 2 }}
type: Opaque
---
# RBAC cannot name a field, and whoever may edit a webhook can have every Secret sent to them.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "haulout.metadata" (list . "haulout-ca-bundle-only" "" dict) | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: ["*"]
        resources: [validatingwebhookconfigurations]
        operations: [UPDATE]
  matchConditions:
    - name: by-the-operator
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:haulout"
  validations:
    - message: the operator may change only the caBundle of its webhooks
      expression: >-
        size(object.webhooks) == size(oldObject.webhooks) &&
        object.webhooks.all(after, oldObject.webhooks.exists(before,
          after.clientConfig.?url == before.clientConfig.?url &&
          after.clientConfig.?service == before.clientConfig.?service &&
          {{- range list "rules" "matchConditions" "matchPolicy" "namespaceSelector" "objectSelector" "failurePolicy" "timeoutSeconds" "sideEffects" "admissionReviewVersions" }}
          after.?{{ . }} == before.?{{ . }} &&
          {{- end }}
          after.name == before.name))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "haulout.metadata" (list . "haulout-ca-bundle-only" "" dict) | nindent 2 }}
spec:
  policyName: haulout-ca-bundle-only
  validationActions: [Deny]
{{- end }}
