# cert-manager issues the certificate and its cainjector fills in caBundle.
tls:
  mode: certManager
  certManager:
    # Empty: the chart adds a CA of its own. Or, for example: {kind: ClusterIssuer, name: internal-ca}
    issuerRef: {}
