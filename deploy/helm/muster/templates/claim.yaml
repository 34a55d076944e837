{{- if not (include "muster.clustered" .) }}
{{- $name := include "muster.claimName" . }}
{{- $installed := lookup "v1" "PersistentVolumeClaim" .Release.Namespace $name }}
{{- $class := dig "spec" "storageClassName" "" $installed }}
{{- if and $installed .Values.storage.className (ne $class .Values.storage.className) }}
{{- fail (printf "the volume %s has the class %q, which cannot change: set storage.className to that, or move the data to a new release with muster backup and muster restore" $name $class) }}
{{- end }}
{{- if not (include "muster.claimIsForeign" .) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ $name }}
  labels: {{- include "muster.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.storage.className | default $class }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ .Values.storage.size | quote }}}
{{- end }}
{{- end }}
