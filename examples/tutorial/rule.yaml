policy:
  rules:
    - name: sizing
      resources: [deployments.apps]
      keep: ["spec.template.spec.containers[name].resources"]
      of: controllers
