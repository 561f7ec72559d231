# Sveltos writes Helm charts under another field manager, inferred to be `manager`, which is too common to list. There
# only `until: released` is sure to keep a field.
# The field manager of Compositions was read from Crossplane's source at an unrecorded version.
# Adding `terraform-provider-helm*` to the writer `helm` makes Terraform's Helm provider a deployer.
# Argo CD's client-side diffs run in its own process and never meet the webhook. A parent app can show OutOfSync for a
# moment while a child syncs, with or without holds.
apiVersion: fieldkeeper.io/v1
kind: Policy
description: The built-in writers. A policy's own `writers` add to them or override them key by key.
presets: []
writers:
  # Deployers go by field manager: Flux impersonates tenants, and `flux diff` runs as a person.
  flux:
    role: deployer
    fieldManagers: [kustomize-controller, helm-controller]
    forces: true
  argocd:
    role: deployer
    # Replace=true is a PUT that names no field manager, and shows under the name that the binary was run by.
    # One that only removes shows under none, so it goes by its user or its marks.
    fieldManagers: [argocd-controller, argocd-application-controller, argocd]
    marks: ['metadata.annotations["argocd.argoproj.io/tracking-id"]']
    forces: true
    users:
      - system:serviceaccount:argocd:argocd-application-controller
      - system:serviceaccount:kube-system:argocd-manager
      - system:serviceaccount:openshift-gitops:openshift-gitops-argocd-application-controller
    manifestAnnotation: kubectl.kubernetes.io/last-applied-configuration
  applicationset:
    role: deployer
    fieldManagers: [argocd-applicationset-controller]
    users: ["system:serviceaccount:argocd:argocd-applicationset-controller"]
    clientSide: replace
  kapp:
    role: deployer
    fieldManagers: [kapp]
    clientSide: replace
    manifestAnnotation: kapp.k14s.io/original
    marks:
      - metadata.labels["kapp.k14s.io/app"]
      - metadata.annotations["kapp.k14s.io/identity"]
  helm:
    role: deployer
    fieldManagers: [helm]
    clientSide: merge
  kubectl:
    role: deployer
    fieldManagers: [kubectl, kubectl-client-side-apply, kubectl-last-applied]
    manifestAnnotation: kubectl.kubernetes.io/last-applied-configuration
  pulumi:
    role: deployer
    fieldManagers: ["pulumi-kubernetes*", pulumi-resource-kubernetes]
    manifestAnnotation: kubectl.kubernetes.io/last-applied-configuration
  flux-operator:
    role: deployer
    fieldManagers: [flux-operator]
    forces: true
  config-sync:
    role: deployer
    fieldManagers: [configsync.gke.io]
    forces: true
  fleet:  # It embeds Helm.
    role: deployer
    fieldManagers: [fleetagent]
    clientSide: merge
  sveltos:
    role: deployer
    # Many operators use this name too, so of service accounts only these are Sveltos.
    fieldManagers: [application/apply-patch]
    users: ["system:serviceaccount:*sveltos:*"]
    forces: true
  kro:
    role: deployer
    fieldManagers: [kro.run/applyset]
    forces: true
  composition:  # Crossplane's; the name ends in a hash of the composite resource.
    role: deployer
    fieldManagers: ["apiextensions.crossplane.io/composed*"]
    forces: true

  # Terraform and OpenTofu compare what they wrote with what is stored, so a merge would fail their apply.
  terraform:
    role: bystander
    fieldManagers: [Terraform, HashiCorp, "terraform-provider-helm*"]

  # kubectl's commands are known to the core. The accounts count where an edit only removes, and so shows no tool.
  consoles:
    role: person
    fieldManagers:
      - argocd-server
      - dashboard  # Kubernetes Dashboard
      - "Headlamp*"
      - k9s
      - Mozilla  # any console that passes a browser's requests on
      - node-fetch  # Lens and its forks
    users:
      - system:serviceaccount:argocd:argocd-server
      - system:serviceaccount:kubernetes-dashboard:*
      - system:serviceaccount:*:headlamp*
      - system:serviceaccount:portainer:*

  # Controllers go by user, and never in just any namespace: a tenant can name an account as it likes.
  # A chart puts its release's name before the account's.
  ack:
    role: controller
    users:
      - system:serviceaccount:ack-system:ack-*
      - system:serviceaccount:ack-system:*-chart-sa  # CDK's EKS Blueprints
      - system:serviceaccount:kube-system:ack-*-controller
    fieldManagers: [controller]
  flagger:
    role: controller
    users:
      - system:serviceaccount:flagger-system:*flagger
      - system:serviceaccount:flagger:*flagger
      - system:serviceaccount:apisix:*flagger
      - system:serviceaccount:appmesh-system:*flagger
      - system:serviceaccount:gloo-system:*flagger
      - system:serviceaccount:ingress-nginx:*flagger
      - system:serviceaccount:istio-system:*flagger
      - system:serviceaccount:kong-mesh-system:*flagger
      - system:serviceaccount:kube-system:*flagger
      - system:serviceaccount:kuma-system:*flagger
      - system:serviceaccount:linkerd:*flagger
      - system:serviceaccount:osm-system:*flagger
      - system:serviceaccount:projectcontour:*flagger
      - system:serviceaccount:traefik:*flagger
    fieldManagers: [flagger]
    ownerKinds: [Canary.flagger.app]
  argo-rollouts:
    role: controller
    users:
      - system:serviceaccount:argo-rollouts:*argo-rollouts
      - system:serviceaccount:argocd:*argo-rollouts
      - system:serviceaccount:argo:*argo-rollouts
    fieldManagers: [rollouts-controller]
  cainjector:
    role: controller
    users:
      - system:serviceaccount:cert-manager:*cainjector
      - system:serviceaccount:kube-system:cert-manager-cainjector
    fieldManagers: [cert-manager-cainjector, cainjector]
  hpa:
    role: controller
    users:
      - system:serviceaccount:kube-system:horizontal-pod-autoscaler
      - system:kube-controller-manager
      - system:vpa-recommender  # GKE
    fieldManagers: [kube-controller-manager, vpa-recommender, k3s]
  image-updater:
    role: controller
    users:
      - system:serviceaccount:argocd:*argocd-image-updater*
      - system:serviceaccount:argocd-image-updater:*argocd-image-updater*
      - system:serviceaccount:argocd-image-updater-system:*argocd-image-updater*
    fieldManagers: [argocd-image-updater, manager]
  keda:
    role: controller
    users:
      - system:serviceaccount:keda:keda-operator
      - system:serviceaccount:kube-system:keda-operator
      - system:serviceaccount:openshift-keda:keda-operator
    fieldManagers: [keda]
  role-aggregator:
    role: controller
    users:
      - system:serviceaccount:kube-system:clusterrole-aggregation-controller
      - system:kube-controller-manager
    fieldManagers: [clusterrole-aggregation-controller]
  skiperator:
    role: controller
    users: ["system:serviceaccount:skiperator-system:skiperator"]
    fieldManagers: [skiperator]

  # Every controller in the policy, and these users unless they write as a deployer, a person or a bystander.
  controllers:
    role: controller
    users: ["system:serviceaccount:*", "system:controller:*", "system:*-controller*"]
