# RBAC cannot leave one type out, so this names every other type of the core group, and every other group.
- apiGroups: [""]
  resources: [configmaps, endpoints, events, limitranges, namespaces, nodes, persistentvolumeclaims,
    persistentvolumes, pods, podtemplates, replicationcontrollers, resourcequotas, serviceaccounts, services]
  verbs: [list, watch]
- apiGroups: [admissionregistration.k8s.io, apiextensions.k8s.io, apiregistration.k8s.io, apps,
    authentication.k8s.io, authorization.k8s.io, autoscaling, batch, certificates.k8s.io, coordination.k8s.io,
    discovery.k8s.io, events.k8s.io, extensions, flowcontrol.apiserver.k8s.io, internal.apiserver.k8s.io,
    networking.k8s.io, node.k8s.io, policy, rbac.authorization.k8s.io, resource.k8s.io, scheduling.k8s.io,
    storage.k8s.io, storagemigration.k8s.io, $GROUPS]
  resources: ["*"]
  verbs: [list, watch]
