# The server keeps the last valid policy here. With no data rendered, no deployer resets it.
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "fieldkeeper.metadata" (list . "-last-good") | nindent 2 }}
