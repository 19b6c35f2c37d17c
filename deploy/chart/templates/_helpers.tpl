{{/* Never plain "unstick": that identity is deploy/rbac.yaml's, and stored kubeconfigs depend on it. */}}
{{- define "unstick.name" -}}
{{ .Release.Name }}-server
{{- end }}

{{- define "unstick.selector" -}}
app.kubernetes.io/name: unstick
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "unstick.labels" -}}
{{ include "unstick.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "unstick.metadata" -}}
name: {{ include "unstick.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "unstick.labels" . | nindent 2 }}
{{- end }}

{{/* A run that deleted its own pod or rights could not put back what it borrowed. */}}
{{- define "unstick.protected" -}}
unstick/protected: "true"
{{- end }}

{{/* What the configuration needs in the pod's own cluster: "write", "read" or nothing. */}}
{{- define "unstick.rights" -}}
{{- $rights := "" }}
{{- range .Values.config.clusters }}
  {{- if and .kubeconfig.inCluster (ne $rights "write") }}
    {{- $rights = ternary "read" "write" (default false .readOnly) }}
  {{- end }}
{{- end }}
{{- $rights }}
{{- end }}

{{/* The patterns that limit what it may change, as JSON. Rights that change nothing need no limit. */}}
{{- define "unstick.namespaces" -}}
{{- $patterns := list }}
{{- range .Values.rbac.namespaces }}
  {{- $pattern := trim . | lower }}
  {{- range list "default" "kube-system" "kube-public" "kube-node-lease" "unstick-system" $.Release.Namespace }}
    {{- if regexMatch (printf "^%s$" (replace "*" ".*" $pattern)) . }}
      {{- fail (printf "%s in rbac.namespaces covers the namespace %s. Give a narrower pattern, such as shop-pr-*." $pattern .) }}
    {{- end }}
  {{- end }}
  {{- $patterns = append $patterns $pattern }}
{{- end }}
{{- ternary (uniq $patterns) list (eq (include "unstick.rights" .) "write") | toJson }}
{{- end }}

{{/*
The API groups that are not built in, each after a comma. Every group has an APIService. Rights to change leave out those
of extension servers, which need not ask the admission policy.
*/}}
{{- define "unstick.groups" -}}
{{- $groups := default list .Values.rbac.apiGroups }}
{{- $apis := (lookup "apiregistration.k8s.io/v1" "APIService" "" "").items }}
{{- range $apis }}
  {{- $groups = append $groups (default "" .spec.group) }}
{{- end }}
{{- range $apis }}
  {{- if and .spec.service (not $.Values.rbac.noSecrets) }}
    {{- $groups = without $groups .spec.group }}
  {{- end }}
{{- end }}
{{- $builtIn := (.Files.Get "rules/read-no-secrets.yaml" | fromYamlArray | last).apiGroups }}
{{- range $groups | compact | uniq | sortAlpha }}
  {{- if not (has . $builtIn) }}, {{ quote . }}{{ end }}
{{- end }}
{{- end }}

{{- define "unstick.image" -}}
{{- $image := .Values.image }}
{{- $repository := required "Set image.repository to where you pushed the image. No image is published: build the Dockerfile." $image.repository }}
{{- if regexMatch ":[^/]*$" $repository }}
  {{- fail "image.repository ends in a tag or digest. Move the part after the name to image.tag or image.digest." }}
{{- end }}
{{- if $image.digest }}
  {{- printf "%s@%s" $repository $image.digest }}
{{- else }}
  {{- printf "%s:%s" $repository (default .Chart.AppVersion $image.tag) }}
{{- end }}
{{- end }}
