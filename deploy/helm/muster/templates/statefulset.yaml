{{- $clustered := include "muster.clustered" . }}
{{- $secretKeys := include "muster.secretKeys" . | fromJsonArray }}
{{- $flags := include "muster.flags" . | fromJson }}
{{- $scheme := ternary "HTTPS" "HTTP" (not (empty (index $flags "tls-cert"))) }}
{{- $claimTemplates := include "muster.claimTemplates" . | fromJsonArray }}
{{- $ownClaim := not (or $clustered $claimTemplates) }}
{{- if not (or (has "admin-password" $secretKeys) (index .Values.flags "oidc-issuer") (index .Values.flags "no-login")) }}
{{- fail "nobody could log in: give the secret admin-password, or the flag oidc-issuer or no-login" }}
{{- end }}
{{- if not .Values.allowTargets }}
{{- fail "give allowTargets: the networks of the pods that may be dialled" }}
{{- end }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "muster.name" . }}
  labels: {{- include "muster.labels" . | nindent 4 }}
spec:
  serviceName: {{ include "muster.name" . }}
  replicas: {{ if $clustered }}{{ .Values.replicas }}{{ else }}1{{ end }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "muster.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "muster.labels" . | nindent 8 }}
      annotations:
        checksum/secrets: {{ toJson .Values.secrets | sha256sum | quote }}
    spec:
      # A Service named muster would otherwise add MUSTER_ variables.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "muster.labels" . | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: muster
          image: {{ required "give image: one built from the Dockerfile" .Values.image | quote }}
          args: [serve]
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            {{- range $flag, $value := $flags }}
            {{- if ne (include "muster.value" $value) "\"\"" }}
            - name: {{ include "muster.variable" $flag }}
              value: {{ include "muster.value" $value }}
            {{- end }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
            {{- with include "muster.heartbeatPort" . }}
            - {name: heartbeats, containerPort: {{ . }}}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 1 # a node that is not ready takes heartbeats for only 5 s more
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            {{- if $secretKeys }}
            - {name: secrets, mountPath: /run/secrets/muster, readOnly: true}
            {{- end }}
            {{- if not $clustered }}
            - {name: data, mountPath: /data}
            {{- end }}
      {{- if or $secretKeys $ownClaim }}
      volumes:
        {{- if $secretKeys }}
        - name: secrets
          secret:
            secretName: {{ .Values.secrets.existingName | default (include "muster.name" .) }}
            defaultMode: 288 # 0440
        {{- end }}
        {{- if $ownClaim }}
        - name: data
          persistentVolumeClaim: {claimName: {{ include "muster.claimName" . }}}
        {{- end }}
      {{- end }}
  {{- with $claimTemplates }}
  volumeClaimTemplates: {{ toJson . }}
  {{- end }}
