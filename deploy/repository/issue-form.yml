# GitHub applies the label only if it exists: gh label create unstick
name: Something will not delete
description: Ask unstick why a Kubernetes deletion is stuck, and for a plan that finishes it
title: "Stuck: "
labels: [unstick]
body:
  - type: input
    id: target
    attributes:
      # unstick finds each answer by its label.
      label: Target
      description: "Such as `ns payments`, `pvc data -n shop` or `helm web -n shop`. Nothing changes until a plan is approved."
      placeholder: ns payments
    validations:
      required: true
  - type: input
    id: cluster
    attributes:
      label: Cluster
      description: Leave it empty if this repository has only one.
      placeholder: staging
  - type: textarea
    id: notes
    attributes:
      label: Notes
      description: What happened, and what has been tried.
