# Argo CD renders charts with no `lookup`, so each commit brings new random values. A listed key keeps a value that a
# person set too, and its removal in Git lands.
# Only Secrets with the annotation are sent to the webhook. Where a chart cannot annotate one, a pin of its keys does
# the same.
apiVersion: fieldkeeper.io/v1
kind: Policy
description: The keys of a Secret that its annotation fieldkeeper.io/generated lists, which a chart fills at random.
presets: []
rules:
  - name: data
    description: A chart generates it anew on each render. To rotate it, run fieldkeeper release and deploy.
    resources: [secrets]
    keep: [data.*]
    listedIn: fieldkeeper.io/generated
    # No controller writes a lost password again.
    outage: refuse
