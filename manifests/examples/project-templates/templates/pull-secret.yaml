apiVersion: v1
kind: Secret
metadata:
  name: pull-secret
type: ${pullSecret.type}
data: ${pullSecret.data}
