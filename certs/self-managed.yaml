# The default: the replicas share a CA in a Secret, sign their own leaves, and keep caBundle up to date.
tls:
  mode: selfManaged
  selfManaged:
    caLifetime: 365d
    leafLifetime: 7d
