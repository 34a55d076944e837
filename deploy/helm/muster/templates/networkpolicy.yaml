{{- $first := int .Values.commandPorts.first }}
{{- $last := int .Values.commandPorts.last }}
{{- range $index, $pods := .Values.protectedPods }}
{{- $name := printf "%s-command-port-%d" (include "muster.name" $) $index }}
{{- $namespace := required "each of protectedPods needs a namespace" $pods.namespace }}
{{- $listed := kindIs "slice" $pods.otherPorts }}
{{- $open := eq (toString $pods.otherPorts) "open" }}
{{- if not (or $listed $open (eq (toString $pods.otherPorts) "closed")) }}
{{- fail "each of protectedPods needs otherPorts: a list of ports, open or closed" }}
{{- end }}
{{- /* No policy can open all ports but a few without ranges. One that is installed with them has shown that they work. */}}
{{- if and $open (not $.Values.portRanges) }}
{{- $rules := lookup "networking.k8s.io/v1" "NetworkPolicy" $namespace $name | dig "spec" "ingress" list }}
{{- if not (and (gt (len $rules) 1) (contains "endPort" (toJson (last $rules)))) }}
{{- fail "otherPorts: open closes nearly every TCP port of the pods if the network plugin lacks endPort: list their ports, as in otherPorts: [8080], or set portRanges: true if the plugin has it" }}
{{- end }}
{{- end }}
{{- if or (gt $first $last) (gt (sub $last $first) 999) }}
{{- fail "commandPorts must be from 1 to 1000 ports" }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  labels: {{- include "muster.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{ toJson ($pods.podLabels | default dict) }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ $.Release.Namespace | quote }}}
          podSelector:
            matchLabels: {{- include "muster.labels" $ | nindent 14 }}
      ports:
        {{- range untilStep $first (int (add1 $last)) 1 }}
        - {protocol: TCP, port: {{ . }}}
        {{- end }}
    {{- if or $listed $open }}
    - ports:
        {{- if $open }}
        - {protocol: TCP, port: 1, endPort: {{ sub $first 1 }}}
        - {protocol: TCP, port: {{ add1 $last }}, endPort: 65535}
        {{- else }}
        {{- range $pods.otherPorts }}
        {{- if and (ge (int .) $first) (le (int .) $last) }}
        {{- fail (printf "%v in otherPorts is a command port" .) }}
        {{- end }}
        - {protocol: TCP, port: {{ int . | default (quote .) }}}
        {{- end }}
        {{- end }}
        - {protocol: UDP}
        - {protocol: SCTP}
    {{- end }}
{{- end }}
