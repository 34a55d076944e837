{{/* The names of the secrets, as JSON. */}}
{{- define "muster.secretKeys" -}}
{{- if and .Values.secrets.existingKeys (not .Values.secrets.existingName) }}
{{- fail "secrets.existingKeys needs secrets.existingName" }}
{{- end -}}
{{ ternary .Values.secrets.existingKeys (keys .Values.secrets.values | sortAlpha) (not (empty .Values.secrets.existingName)) | default list | toJson }}
{{- end }}

{{/* The flags of "muster serve", as JSON. A node ignores a variable that is no flag, so a secret that no flag reads is refused here. */}}
{{- define "muster.flags" -}}
{{- $flags := dict "listen" ":8080" "advertise" "$(POD_IP):8080" "data-dir" "/data" "log-format" "json" }}
{{- $flags = merge (dict "allow-targets" .Values.allowTargets "zookeeper" .Values.zookeeper "elasticsearch" .Values.elasticsearch) .Values.flags $flags }}
{{- $files := list "tls-cert" "tls-key" "elasticsearch-ca" "zookeeper-ca" "zookeeper-cert" "zookeeper-key" }}
{{- $texts := list "admin-password" "agent-token" "apollo-token" "command-token" "dashboard-password" "elasticsearch-api-key" "elasticsearch-password" "heartbeat-token" "nacos-access-key" "nacos-password" "nacos-secret-key" "oidc-client-secret" "redis" "rules-zookeeper-digest" "zookeeper-digest" "zookeeper-service-digest" }}
{{- range include "muster.secretKeys" . | fromJsonArray }}
{{- $path := printf "/run/secrets/muster/%s" . }}
{{- if has . $files }}
{{- $_ := set $flags . (index $flags . | default $path) }}
{{- else if has . $texts }}
{{- $_ := set $flags (printf "%s-file" .) $path }}
{{- else if not (has $path (values $flags)) }}
{{- fail (printf "%q is no secret flag, and none of flags names %s. The secret flags are %s" . $path (concat $texts $files | join ", ")) }}
{{- end }}
{{- end }}
{{- toJson $flags }}
{{- end }}

{{/* The plain port beside TLS, if there is one. */}}
{{- define "muster.heartbeatPort" -}}
{{ index .Values.flags "heartbeat-listen" | default "" | toString | splitList ":" | last }}
{{- end }}
