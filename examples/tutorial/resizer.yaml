# The namespace, and the account under which resize.sh writes.
apiVersion: v1
kind: Namespace
metadata: {name: tutorial}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: resizer, namespace: tutorial}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: resizer, namespace: tutorial}
rules:
  - {apiGroups: [apps], resources: [deployments], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: resizer, namespace: tutorial}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: resizer}
subjects:
  - {kind: ServiceAccount, name: resizer, namespace: tutorial}
