{{- include "haulout.checkHealth" . }}
{{- $namespace := .Release.Namespace }}
{{- if .Values.events.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "haulout.metadata" (list . "haulout-events" $namespace dict) | nindent 2 }}
spec:
  selector:
    {{- include "haulout.selector" . | nindent 4 }}
  ports:
    - {name: events, port: 50051, targetPort: events, protocol: TCP}
{{- end }}
{{- with .Values.events.relay }}
{{- if .enabled }}
{{- /* Under the operator's name, its Services and its budget would select these pods too. */}}
{{- $selector := dict "app.kubernetes.io/name" "haulout-relay" }}
---
# It has no rights. The operator trusts it to say which node a socket is on.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "haulout.metadata" (list $ "haulout-relay" $namespace dict) | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "haulout.metadata" (list $ "haulout-relay" $namespace dict) | nindent 2 }}
spec:
  selector:
    matchLabels: {{ toJson $selector }}
  # Two pods cannot share the socket, and a broken node must not hold up the rollout.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels:
        {{- merge dict $selector (include "haulout.labels" $ | fromYaml) | toYaml | nindent 8 }}
    spec:
      serviceAccountName: haulout-relay
      enableServiceLinks: false
      # A quarantined node must still be able to report its recovery.
      tolerations: [{operator: Exists}]
      securityContext:
        {{- toYaml .podSecurityContext | nindent 8 }}
      containers:
        - name: relay
          {{- include "haulout.image" $ | nindent 10 }}
          args:
            - relay
            - --socket=/var/run/nvsentinel/{{ base .socketPath }}
            - --http-addr={{ $.Values.listenAddress }}:8080
            - --log-format={{ $.Values.log.format }}
            - {{ print "--log-level=" $.Values.log.level | toJson }}
          env:
            - {name: HEALTH_PUBLISH_TARGET, value: "haulout-events.{{ $namespace }}.svc:50051"}
            - {name: HEALTH_PUBLISH_TLS_CA_FILE, value: /connector-ca/ca.crt}
            - {name: HEALTH_PUBLISH_TOKEN_PATH, value: {{ include "haulout.tokenFolder" $ }}/token}
          ports:
            - {name: probes, containerPort: 8080, protocol: TCP}
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /healthz, port: probes}
            timeoutSeconds: 5
          resources:
            {{- toYaml .resources | nindent 12 }}
          securityContext:
            {{- toYaml $.Values.securityContext | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: connector-socket, mountPath: /var/run/nvsentinel}
            - {name: connector-ca, mountPath: /connector-ca, readOnly: true}
            - {name: connector-token, mountPath: {{ include "haulout.tokenFolder" $ }}, readOnly: true}
      volumes:
        - {{ include "haulout.socketVolume" .socketPath }}
        {{- if $.Values.events.certManager.enabled }}
        - {name: connector-ca, secret: {secretName: haulout-events-tls, items: [{key: ca.crt, path: ca.crt}]}}
        {{- else }}
        - {name: connector-ca, configMap: {name: haulout-events-ca}}
        {{- end }}
        - {{ include "haulout.tokenVolume" (list .audience 3600) }}
      {{- range $key, $value := pick . "nodeSelector" "priorityClassName" | merge (pick $.Values "imagePullSecrets") }}
      {{- with $value }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
{{- end }}
{{- end }}
