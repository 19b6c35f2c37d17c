# Anything can hold up a deletion, a backup needs whole objects, and RBAC cannot grant metadata alone.
# There is no get, which would include pods/exec and nodes/proxy. One object is read as a list of that name.
- apiGroups: ["*"]
  resources: ["*"]
  verbs: [list, watch]
