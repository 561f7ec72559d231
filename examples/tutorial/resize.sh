#!/bin/sh
# One reconcile of an operator that wants cart to have 256Mi.
exec kubectl set resources deployment cart --namespace tutorial --requests memory=256Mi \
  --as system:serviceaccount:tutorial:resizer --field-manager resizer
