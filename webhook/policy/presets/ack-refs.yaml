# An object whose Refs all point into other namespaces cannot be respelled, so it is treated as under `ack`.
# kapp sends nothing unless it sees a difference, so each of its deploys is made to write the object's metadata, which
# ACK ignores.
apiVersion: fieldkeeper.io/v1
kind: Policy
description: As `ack`, but Refs stay as Git has them, and their ARNs and IDs are never stored.
presets: []
rules:
  # A list is held whole, for its order, and element by element, for when Git changes a part of it.
  - name: spec
    resources: ["*.services.k8s.aws"]
    keep: ["spec.**", "spec.**[*]"]
    except: {rules.elbv2.services.k8s.aws: spec.conditions}
    of: ack
    against: gitops
    # ACK patches with no precondition, so a changed scalar may be an old value that arrives late.
    holds: additions
    references:
      suffix: Ref
      valueSuffixes: [ARN, ID, Name]
      store: reference
      targets: ["*.services.k8s.aws"]

  # AWS returns each condition in two forms, and refuses a request that has both.
  - name: conditions
    resources: [rules.elbv2.services.k8s.aws]
    keep: [spec.conditions]
    of: gitops
    against: ack
