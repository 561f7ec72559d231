# The server keeps here the key for the digests of Secrets' values. With no data rendered, no deployer resets it.
apiVersion: v1
kind: Secret
metadata:
  {{- include "fieldkeeper.metadata" (list . "-digests") | nindent 2 }}
type: Opaque
