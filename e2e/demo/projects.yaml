apiVersion: knockon.dev/v1beta1
kind: ProjectQuota
metadata:
  name: small
spec:
  description: For experiments
  resourceQuota:
    hard: {requests.cpu: "2", pods: 10}
  limitRange:
    limits:
      - {type: Container, default: {cpu: 500m}}
---
apiVersion: knockon.dev/v1beta1
kind: ProjectQuota
metadata:
  name: large
spec:
  description: For production
  resourceQuota:
    hard: {requests.cpu: "32", pods: 200}
---
apiVersion: knockon.dev/v1beta1
kind: ProjectDefinition
metadata:
  name: atlas
spec:
  description: Map tiles
  admins: [user1]
  members: [user2]
  quota: {quotaName: small}
---
apiVersion: knockon.dev/v1beta1
kind: ProjectDefinition
metadata:
  name: beacon
spec:
  description: Alert routing
  admins: [user2]
  quota: {quotaName: small}
---
apiVersion: knockon.dev/v1beta1
kind: ProjectDefinition
metadata:
  name: comet
spec:
  description: Nightly builds
  admins: [user3]
  readers: [user1]
  quota:
    quotaName: small
    overrides: {requests.cpu: "8"}
---
apiVersion: knockon.dev/v1beta1
kind: ProjectDefinition
metadata:
  name: depot
spec:
  description: Artifact store
  admins: [user3]
  quota: {quotaName: large}
