{{/* These take a dict: `root` is the chart's context, and `component` an app or "dashboard". */}}

{{- define "semiblind.name" -}}
{{ printf "%s-%s" (.root.Release.Name | trunc 50 | trimSuffix "-") .component }}
{{- end }}

{{- define "semiblind.selector" -}}
app.kubernetes.io/name: semiblind
app.kubernetes.io/instance: {{ .root.Release.Name | toJson }}
app.kubernetes.io/component: {{ .component | toJson }}
{{- end }}

{{- define "semiblind.metadata" -}}
name: {{ include "semiblind.name" . | toJson }}
labels:
  {{- include "semiblind.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ .root.Release.Service | toJson }}
{{- end }}

{{/* Also takes the component's `values`, and its `command`, `port`, `env` and `annotations`. */}}
{{- define "semiblind.deployment" -}}
{{- $all := .root.Values }}
{{- $login := merge (dict) (.values.login | default dict) $all.login }}
{{- $env := merge .env (dict
  "SEMIBLIND_BOOTSTRAP_SERVERS" (required "set bootstrapServers to your Kafka" $all.bootstrapServers)
  "SEMIBLIND_CONFIG" "/etc/semiblind/semiblind.toml"
  "NUMBA_CACHE_DIR" "/tmp/numba") }}
{{- with $login.username }}{{ $_ := set $env "SEMIBLIND_SASL_USERNAME" . }}{{ end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "semiblind.metadata" . | nindent 2 }}
spec:
  replicas: {{ .values.replicas | int }}
  selector:
    matchLabels:
      {{- include "semiblind.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "semiblind.selector" . | nindent 8 }}
      {{- /* The checksum restarts the pods when the config changes. */}}
      annotations: {{ merge (dict "checksum/config" (sha256sum $all.config)) $all.podAnnotations .annotations | toJson }}
    spec:
      # A Service named semiblind-dashboard would otherwise set SEMIBLIND_DASHBOARD_PORT.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        {{- with $all.user }}
        runAsUser: {{ int64 . }}
        {{- end }}
        {{- with $all.group }}
        runAsGroup: {{ int64 . }}
        fsGroup: {{ int64 . }}
        {{- end }}
        seccompProfile: {type: RuntimeDefault}
      {{- with $all.imagePullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ toJson . }}
        {{- end }}
      {{- end }}
      nodeSelector: {{ toJson $all.nodeSelector }}
      tolerations: {{ toJson $all.tolerations }}
      affinity: {{ toJson $all.affinity }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "semiblind.selector" . | nindent 14 }}
      containers:
        - name: {{ .component | toJson }}
          image: {{ required "set image to your build of the Dockerfile" $all.image | toJson }}
          imagePullPolicy: {{ $all.imagePullPolicy | toJson }}
          command: {{ toJson .command }}
          env:
            {{- /* Kubernetes expands $(NAME) in a value, and reads $$ as $. */}}
            {{- range $name, $value := $env }}
            - name: {{ $name }}
              value: {{ $value | replace "$" "$$" | toJson }}
            {{- end }}
            {{- with $login.passwordSecret }}
            - name: SEMIBLIND_SASL_PASSWORD
              valueFrom:
                secretKeyRef: {name: {{ toJson . }}, key: {{ toJson $login.passwordKey }}}
            {{- end }}
          ports:
            - {name: http, containerPort: {{ .port }}}
          # /livez does not depend on Kafka, so an outage restarts no pod.
          startupProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson (.values.resources | default dict) }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/semiblind, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: scratch
          emptyDir: {sizeLimit: 256Mi}
        - name: config
          projected:
            defaultMode: 288  # 0440
            sources:
              - configMap:
                  name: {{ include "semiblind.name" (dict "root" .root "component" "config") | toJson }}
              {{- range $all.fileSecrets }}
              - secret:
                  name: {{ toJson . }}
              {{- end }}
{{- end }}
