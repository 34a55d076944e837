{{/* The claim of a single node, named as a StatefulSet's claim template would name it. */}}
{{- define "muster.claimName" -}}
data-{{ include "muster.name" . }}-0
{{- end }}

{{/* The claim templates of the installed StatefulSet, as JSON. The chart makes none, since Kubernetes forbids changing them; but it forbids removing them too. */}}
{{- define "muster.claimTemplates" -}}
{{ lookup "apps/v1" "StatefulSet" .Release.Namespace (include "muster.name" .) | dig "spec" "volumeClaimTemplates" list | toJson }}
{{- end }}

{{/* Not empty if a claim template makes the claim, or has made it. Helm may then not change it. */}}
{{- define "muster.claimIsForeign" -}}
{{- $claim := lookup "v1" "PersistentVolumeClaim" .Release.Namespace (include "muster.claimName" .) }}
{{- $foreign := and $claim (ne (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $claim) .Release.Name) }}
{{- if or $foreign (include "muster.claimTemplates" . | fromJsonArray) }}true{{ end }}
{{- end }}
