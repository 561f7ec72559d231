apiVersion: v1
kind: Service
metadata: {name: wiki}
spec:
  selector: {app: wiki}
  ports: [{name: http, port: 80, targetPort: 3000}]
