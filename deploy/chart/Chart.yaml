apiVersion: v2
name: unstick
description: The GitHub App that finishes Kubernetes deletions that will not finish
type: application
version: 0.2.0
appVersion: 0.2.0
# The pod's token needs the ConfigMap kube-root-ca.crt. Older clusters are served through a stored kubeconfig.
kubeVersion: ">=1.21.0-0"
