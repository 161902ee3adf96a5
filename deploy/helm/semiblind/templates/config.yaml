{{- if regexMatch `(?im)^\s*["']?(semiblind_)?sasl[-_]password` .Values.config }}
{{- fail "config holds a password, which a ConfigMap would show; use login.passwordSecret" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "semiblind.metadata" (dict "root" $ "component" "config") | nindent 2 }}
data:
  semiblind.toml: {{ toJson .Values.config }}
