apiVersion: knockon.dev/v1beta1
kind: ProjectDefinition
metadata:
  name: atlas
spec:
  description: Map tiles
  requester: owner@example.com
  admins: [user1]
  members: [user2]
  quota:
    quotaName: small
---
# Access for a group that the cluster's identity provider already knows.
apiVersion: knockon.dev/v1beta1
kind: ProjectDefinition
metadata:
  name: beacon
spec:
  description: Status pages
  admins: [user2]
  groups:
    readers: ["oidc:support"]
  namespaceLabels:
    pod-security.kubernetes.io/enforce: restricted
  quota:
    quotaName: small
---
# More CPU than the others. Its other limits still follow the quota.
apiVersion: knockon.dev/v1beta1
kind: ProjectDefinition
metadata:
  name: compass
spec:
  description: Route planning
  admins: [user3]
  quota:
    quotaName: small
    overrides:
      requests.cpu: "4"
