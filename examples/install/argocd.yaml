apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: fieldkeeper, namespace: argocd}
spec:
  project: default
  destination: {server: "https://kubernetes.default.svc", namespace: fieldkeeper}
  source:
    repoURL: registry.example.com/charts
    chart: fieldkeeper
    targetRevision: 0.2.0
    helm:
      valuesObject:
        image: {repository: registry.example.com/fieldkeeper}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true]
