apiVersion: v1
kind: Namespace
metadata:
  name: platform
---
apiVersion: v1
kind: Secret
metadata:
  name: pull-secret
  namespace: platform
type: kubernetes.io/dockerconfigjson
stringData:
  .dockerconfigjson: '{"auths": {}}'
---
apiVersion: knockon.dev/v1beta1
kind: ProjectDefinition
metadata:
  name: atlas
spec:
  admins: [user1]
