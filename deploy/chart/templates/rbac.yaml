{{- $rights := include "unstick.rights" . }}
{{- if and .Values.rbac.create $rights }}
{{- /* With the namespace in it, releases of one name do not share a role. */}}
{{- $role := printf "%s:%s" .Release.Namespace (include "unstick.name" .) }}
{{- $patterns := include "unstick.namespaces" . | fromJsonArray }}
{{- if and .Values.rbac.noSecrets (eq $rights "write") }}
  {{- fail "A run backs up Secrets, so rbac.noSecrets is only for plans. Set readOnly: true on the inCluster cluster, or take rbac.noSecrets out." }}
{{- end }}
{{- if $patterns }}
{{- $policy := printf "%s.%s" (include "unstick.name" .) .Release.Namespace }}
{{- $user := printf "system:serviceaccount:%s:%s" .Release.Namespace (include "unstick.name" .) -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $policy | quote }}
  labels:
    {{- include "unstick.labels" . | nindent 4 }}
  annotations:
    {{- include "unstick.protected" . | nindent 4 }}
    unstick/namespaces: {{ join "," $patterns | quote }}
spec:
  {{- .Files.Get "rules/namespaces-policy.yaml" | trim
    | replace "$IS_UNSTICK" (printf "request.userInfo.username == %q" $user)
    | replace "$PATTERN" (join "|" $patterns | replace "*" ".*")
    | replace "$NAMESPACES" (join ", " $patterns)
    | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $policy | quote }}
  labels:
    {{- include "unstick.labels" . | nindent 4 }}
  annotations:
    {{- include "unstick.protected" . | nindent 4 }}
spec:
  policyName: {{ $policy | quote }}
  validationActions: [Deny]
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role | quote }}
  labels:
    {{- include "unstick.labels" . | nindent 4 }}
  annotations:
    {{- include "unstick.protected" . | nindent 4 }}
rules:
  {{- if .Values.rbac.noSecrets }}
  {{- .Files.Get "rules/read-no-secrets.yaml" | trim | replace ", $GROUPS" (include "unstick.groups" .) | nindent 2 }}
  {{- else }}
  {{- .Files.Get "rules/read.yaml" | trim | nindent 2 }}
  {{- end }}
  {{- .Files.Get "rules/common.yaml" | trim | nindent 2 }}
  {{- if $patterns }}
  {{- .Files.Get "rules/write-namespaces.yaml" | trim | replace ", $GROUPS" (include "unstick.groups" .) | nindent 2 }}
  {{- else if eq $rights "write" }}
  {{- .Files.Get "rules/write.yaml" | trim | nindent 2 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $role | quote }}
  labels:
    {{- include "unstick.labels" . | nindent 4 }}
  annotations:
    {{- include "unstick.protected" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $role | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "unstick.name" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
