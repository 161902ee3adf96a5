{{- if .Values.dashboard.replicas }}
{{- $name := include "semiblind.name" (dict "root" $ "component" "dashboard") }}
{{- $inNamespace := printf "%s.%s" $name .Release.Namespace }}
{{- $ownHosts := list $name $inNamespace (printf "%s.svc" $inNamespace) (printf "%s.svc.cluster.local" $inNamespace) }}
{{- $dashboard := dict "root" $ "component" "dashboard" "values" .Values.dashboard "port" 8050
  "command" (list "semiblind" "dashboard")
  "env" (dict "SEMIBLIND_DASHBOARD_HOST" .Values.listenAddress "SEMIBLIND_DASHBOARD_PORT" "8050"
    "SEMIBLIND_DASHBOARD_ALLOW_HOST" (concat $ownHosts .Values.dashboard.allowHosts | join " "))
  "annotations" (dict) }}
{{ include "semiblind.deployment" $dashboard }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "semiblind.metadata" $dashboard | nindent 2 }}
spec:
  ports:
    - {name: http, port: 8050, targetPort: http}
  selector:
    {{- include "semiblind.selector" $dashboard | nindent 4 }}
{{- if .Values.dashboard.networkPolicy }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "semiblind.metadata" $dashboard | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "semiblind.selector" $dashboard | nindent 6 }}
  policyTypes: [Ingress]
  {{- /* A rule with an empty `from` would let everyone in. */}}
  {{- with .Values.dashboard.allowFrom }}
  ingress:
    - from: {{ toJson . }}
      ports: [{port: http}]
  {{- end }}
{{- end }}
{{- end }}
