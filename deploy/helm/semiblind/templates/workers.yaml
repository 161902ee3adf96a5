{{- range $app, $values := .Values.workers }}
{{- if $values.replicas }}
{{- $worker := dict "root" $ "component" $app "values" $values "port" 8060
  "command" (list "semiblind" "run" $app)
  "env" (dict "SEMIBLIND_HTTP_HOST" $.Values.listenAddress "SEMIBLIND_HTTP_PORT" "8060")
  "annotations" (dict "prometheus.io/scrape" "true" "prometheus.io/port" "8060") }}
---
{{ include "semiblind.deployment" $worker }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "semiblind.metadata" $worker | nindent 2 }}
spec:
  maxUnavailable: 1
  # In a broker outage no worker is ready, which must not block the draining of a node.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "semiblind.selector" $worker | nindent 6 }}
{{- end }}
{{- end }}
