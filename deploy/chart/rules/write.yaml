# Reading one object, removing finalizers, deleting, exempting a deletion from a webhook, and finalizing an empty namespace.
- apiGroups: ["*"]
  resources: ["*"]
  verbs: [get, patch, update, delete]
# With --etcd and no access to etcd: deleting a value that the API server cannot decode.
- apiGroups: ["*"]
  resources: ["*"]
  verbs: [unsafe-delete-ignore-read-errors]
# The lock, backups and records; putting back a namespace, CRD or APIService; and Helm hooks, of any kind.
- apiGroups: ["*"]
  resources: ["*"]
  verbs: [create]
# Helm hooks that bring their own RBAC.
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles, clusterroles]
  verbs: [bind, escalate]
