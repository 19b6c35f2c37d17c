# These rights amount to cluster-admin.
# See docs/rights.md.
apiVersion: v1
kind: Namespace
metadata:
  name: unstick-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: unstick
  namespace: unstick-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: unstick
rules:
  # Anything can hold up a deletion, a backup needs whole objects, and RBAC cannot grant metadata alone.
  # There is no get, which would include pods/exec and nodes/proxy. One object is read as a list of that name.
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [list, watch]
  # A controller's log says why it does not finish.
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  # The UID of kube-system tells clusters apart.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  # The size of etcd, which says whether a large backup fits there.
  - nonResourceURLs: [/metrics]
    verbs: [get]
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: unstick
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: unstick
subjects:
  - kind: ServiceAccount
    name: unstick
    namespace: unstick-system
