# Your own Secret in the release's namespace, with tls.crt, tls.key and ca.crt.
# The certificate must name SERVICE.NAMESPACE.svc, such as fieldkeeper.fieldkeeper.svc.
tls:
  mode: existingSecret
  existingSecret:
    name: fieldkeeper-tls
    caKey: ca.crt
