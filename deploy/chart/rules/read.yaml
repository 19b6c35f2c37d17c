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
