# ACK reconciles only when the spec changes. So when a Ref's target is recreated, or a TaskDefinition gets a new
# revision, Git's Ref is let through once.
# ACK stops reconciling an object that has both a Ref and its value. If the manifest itself sets both, they are stored
# with a warning, since nothing says which is meant.
# A field that ACK filled in is cleared when Git sets it to null, or removes it after declaring it. It is kept when
# kapp merely omits it.
apiVersion: fieldkeeper.io/v1
kind: Policy
description: What ACK resolves, adds and reorders, stored in ACK's form for as long as Git sends the same.
presets: []
rules:
  # A list is held whole, for its order, and element by element, for when Git changes a part of it.
  # A tag goes by its key, since ACK adds whole ones of its own.
  - name: spec
    resources: ["*.services.k8s.aws"]
    keep: ["spec.**", "spec.**[*]", "spec.tags[key,tagKey]", "spec.tagging.tagSet[key]"]
    except: {rules.elbv2.services.k8s.aws: spec.conditions}
    of: ack
    against: gitops
    # ACK patches with no precondition, so a changed scalar may be an old value that arrives late.
    holds: additions
    references:
      suffix: Ref
      valueSuffixes: [ARN, ID, Name]
      store: value
      targets: ["*.services.k8s.aws"]

  # AWS returns each condition in two forms, and refuses a request that has both.
  - name: conditions
    resources: [rules.elbv2.services.k8s.aws]
    keep: [spec.conditions]
    of: gitops
    against: ack
