# The admission policy narrows these rights. They must never cover what it is not asked about: admission policies
# themselves, and the groups of extension API servers. So the groups are named, and so are the core types.
- apiGroups: [""]
  resources: [configmaps, endpoints, events, limitranges, namespaces, persistentvolumeclaims, persistentvolumes,
    pods, podtemplates, replicationcontrollers, resourcequotas, secrets, serviceaccounts, services]
  verbs: [get, patch, update, delete]
- apiGroups: [apps, autoscaling, batch, coordination.k8s.io, discovery.k8s.io, networking.k8s.io, policy,
    rbac.authorization.k8s.io, resource.k8s.io, storage.k8s.io, $GROUPS]
  resources: ["*"]
  verbs: [get, patch, update, delete]
# Finalizing an empty namespace, and dry runs of what the namespace controller writes.
- apiGroups: [""]
  resources: [namespaces/finalize, namespaces/status]
  verbs: [patch, update]
# The lock, backups and records; putting back a namespace that was forced away; and a dry run before a restart.
- apiGroups: [""]
  resources: [configmaps, secrets, namespaces, pods]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
