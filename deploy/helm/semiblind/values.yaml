# Required. No image is published: build the repository's Dockerfile, and push it to your registry.
image: ""
imagePullPolicy: IfNotPresent
# Names of Secrets.
imagePullSecrets: []

# Required. host:port, separated by commas.
bootstrapServers: ""

# Every other setting, as the text of a config file: --set-file config=semiblind.toml.
# It is kept in a ConfigMap, so give the password under `login`.
config: ""

# The SASL user or OAuth client, and the existing Secret that holds its password.
# A worker or the dashboard may have a `login` of its own.
login:
  username: ""
  passwordSecret: ""
  passwordKey: password

# Existing Secrets with certificates, keys or tokens. Each key becomes a file beside the config
# file, which can then say ssl_ca_file = "ca.crt".
fileSecrets: []

# More replicas than partitions are only spares. With 0 an app is left out.
workers:
  decoupling:
    replicas: 2
    resources:
      requests: {cpu: "1", memory: 1Gi}
      limits: {memory: 2Gi}
  beams:
    replicas: 2
    resources:
      requests: {cpu: "1", memory: 1Gi}
      limits: {memory: 4Gi}

dashboard:
  replicas: 1
  # The page has no login, so its Service is internal. Name here any host that you put before it.
  allowHosts: []
  # It shows UE ids, positions and refused records, so no pod may reach it but those named in
  # allowFrom, which is the `from` of a NetworkPolicy. `kubectl port-forward` needs no entry.
  networkPolicy: true
  allowFrom: []
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}

# For every pod. With null for both, the cluster chooses the ids, as OpenShift requires.
user: 10001
group: 10001
# "::" in a cluster whose pods have IPv6 addresses first.
listenAddress: 0.0.0.0
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
