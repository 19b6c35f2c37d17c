# The defaults. Begin with example-values.yaml; docs/install-server.md explains each value.

image:
  # Required. No image is published, so build the Dockerfile and push it to your own registry.
  repository: ""
  # The default is the chart's appVersion. A digest takes the place of the tag.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Required. unstick's configuration, as in docs/configuration.md.
config: {}

# A Secret in the release's namespace, with the keys app-id, private-key and webhook-secret, and optionally
# signing-key. Any other key is a file that the configuration can name, as in { file: production.kubeconfig }.
existingSecret: unstick

# The time between scans that open an incident for each root cause. "" turns them off.
scanEvery: 24h

ingress:
  enabled: false
  host: ""
  className: ""
  # The Secret with the host's certificate. Leave it empty where the controller has one of its own.
  tlsSecret: ""
  annotations: {}

service:
  type: ClusterIP
  port: 80
  annotations: {}

rbac:
  # The rights follow the configuration: none without an inCluster cluster, and reads alone if that one is readOnly.
  create: true
  # With a readOnly cluster: it may read no Secret. docs/rights.md compares the levels.
  noSecrets: false
  # It may change only these namespaces, such as ["shop-pr-*"], and their volumes. This needs Kubernetes 1.30.
  namespaces: []
  # Those two levels name the cluster's API groups. Where Helm cannot ask the cluster, as in Argo CD, list your CRDs' groups.
  apiGroups: []
serviceAccount:
  annotations: {}

# More variables, by name, and more sources of them.
env: {}
envFrom: []

# More than one needs scanEvery: "", since each would scan.
replicas: 1

# A stopped run tries for up to 30 s to put back each thing that it borrowed, and then reports to GitHub.
terminationGracePeriodSeconds: 120

# There is no memory limit, because a run that is killed cannot put anything back.
resources:
  requests:
    cpu: 100m
    memory: 256Mi

# The user comes from the image, so that a platform which assigns its own can do so.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
volumes: []
volumeMounts: []
