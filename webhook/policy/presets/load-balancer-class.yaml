# The AWS Load Balancer Controller's webhook sets the class. kapp, `helm --force`, `Replace=true` and operators that
# rebuild the Service all omit it.
apiVersion: fieldkeeper.io/v1
kind: Policy
description: The class that a webhook gave a Service as it was created, without which no update is accepted.
presets: []
rules:
  # The API server itself drops the class when the type changes.
  - name: class
    description: The class cannot change, so a write that omits it would be refused.
    resources: [services]
    keep: [spec.loadBalancerClass]
    against: [gitops, controllers]
    "on": removal
