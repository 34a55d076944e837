# Required. Build it from the Dockerfile, and push it where the cluster can pull.
image: ""
imagePullSecrets: []

# Required: the networks of the pods that may be dialled, such as [10.244.0.0/16].
allowTargets: []

# With both, the nodes are a cluster. Otherwise there is one node, with a volume.
zookeeper: []
elasticsearch: []
replicas: 3

# A single node's volume, which outlives the release. It can grow if its class allows that.
storage:
  size: 20Gi
  className: ""

# Secret flags by name. Each reaches the nodes as a file. Give values here, or the
# name and the keys of a Secret of your own. One way to log in is required.
secrets:
  # Such as admin-password, elasticsearch-password or oidc-client-secret; and, as PEM, tls-cert,
  # tls-key, elasticsearch-ca, zookeeper-ca, zookeeper-cert and zookeeper-key.
  values: {}
  existingName: ""
  existingKeys: []

# Any other flags of "muster serve", such as keep-blocks: 3d. With TLS,
# heartbeat-listen: ":8081" adds a plain port for heartbeats to the Services.
# Set console-url to where people reach the console, such as https://muster.example.com.
# Without it, the links in alerts name a pod's address.
flags: {}

resources:
  requests: {cpu: 250m, memory: 256Mi}
  limits: {memory: 1Gi}

service:
  type: ClusterIP
  port: 8080

# Sentinel's command port takes rules from anyone. Each entry lets only Muster reach it.
# These policies limit only what comes in to those pods, so alerts can leave Muster's. If a policy
# of your own limits egress, allow DNS and each receiver. A receiver in one of these pods needs
# its port in otherPorts.
#   - namespace: shop
#     podLabels: {sentinel: enabled}
#     # Required, since a policy closes all ports that none opens. A list of TCP ports, by number
#     # or name, opens those to everyone, with all UDP and SCTP. "closed" leaves that to policies
#     # of your own. "open" opens all others, and needs portRanges.
#     otherPorts: [8080, metrics]
protectedPods: []
# Set this only if the cluster's network plugin implements endPort. One that does not would
# close nearly every TCP port of the pods whose otherPorts is "open".
portRanges: false
# A service takes the next port if this one is in use.
commandPorts: {first: 8719, last: 8729}

nodeSelector: {}
tolerations: []
