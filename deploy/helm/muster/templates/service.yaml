{{- $name := include "muster.name" . }}
{{- range $suffix, $always := dict "" false "-any" true }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}{{ $suffix }}
  labels: {{- include "muster.labels" $ | nindent 4 }}
spec:
  type: {{ $.Values.service.type }}
  {{- if $always }}
  # For people. It also leads to a node that is not ready, so that one can be asked why.
  publishNotReadyAddresses: true
  {{- end }}
  selector: {{- include "muster.labels" $ | nindent 4 }}
  ports:
    - {name: http, port: {{ $.Values.service.port }}, targetPort: http}
    {{- with include "muster.heartbeatPort" $ }}
    - {name: heartbeats, port: {{ . }}, targetPort: heartbeats}
    {{- end }}
{{- end }}
