apiVersion: v2
name: fieldkeeper
description: An admission webhook that stops deployers and controllers from overwriting each other's fields
type: application
# Both are written by `python -m tests.chart_data`. The second is the image's default tag.
version: 0.2.0
appVersion: 0.2.0
# matchConditions are on by default from 1.28. The "-0" admits versions such as 1.30.2-eks-1552ad0.
kubeVersion: ">=1.28.0-0"
keywords: [admission-webhook, gitops, flux, argocd, flagger, ack]
