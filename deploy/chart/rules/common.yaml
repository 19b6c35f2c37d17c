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
