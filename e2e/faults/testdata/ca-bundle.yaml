apiVersion: v1
kind: ConfigMap
metadata:
  name: ca-bundle
data:
  copy: ${bundle.data.used}
