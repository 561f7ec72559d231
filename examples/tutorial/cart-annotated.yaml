apiVersion: apps/v1
kind: Deployment
metadata:
  name: cart
  namespace: tutorial
  annotations:
    fieldkeeper.io/keep: spec.template.spec.containers[name].resources
spec:
  selector:
    matchLabels: {app: cart}
  template:
    metadata:
      labels: {app: cart}
    spec:
      containers:
        - name: app
          image: nginx
          resources:
            requests: {memory: 64Mi}
