# An edit to this quota reaches every project that names it.
apiVersion: knockon.dev/v1beta1
kind: ProjectQuota
metadata:
  name: small
spec:
  description: For experiments
  resourceQuota:
    hard:
      requests.cpu: "2"
      requests.memory: 4Gi
      pods: 20
  limitRange:
    limits:
      - type: Container
        default: {cpu: 500m, memory: 512Mi}
        defaultRequest: {cpu: 100m, memory: 128Mi}
