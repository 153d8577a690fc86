# Scrapes the coordinator on every control plane. The job is named furrow, after the Service.
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: furrow
  namespace: furrow-system
  labels: {app.kubernetes.io/name: furrow}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: furrow}
  endpoints:
    - port: metrics
      interval: 15s
