apiVersion: v1
kind: ConfigMap
metadata:
  name: ${metadata.name}-${item}
  labels: {site: "${metadata.name}"}
  annotations:
    knockon.dev/for-each: ${spec.pages}
data:
  copy: ${theme.data.used}
