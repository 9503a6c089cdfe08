apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: knockon
  namespace: knockon-system
  labels:
    app.kubernetes.io/name: knockon
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: knockon
  # Each install is a job of its own, so the alerts tell them apart.
  jobLabel: app.kubernetes.io/instance
  podMetricsEndpoints:
    - port: metrics
