# What the release's own examples lack.
apiVersion: knockon.dev/v1beta1
kind: ProjectQuota
metadata: {name: small}
spec:
  resourceQuota: {hard: {pods: 10, requests.cpu: 0.5}}
  limitRange: {limits: [{type: Container, max: {memory: 1024Mi}}]}
---
apiVersion: knockon.dev/v1beta1
kind: ProjectDefinition
metadata: {name: borealis}
spec:
  description: Northern lights
  requester: ann
  admins: [ann, bob]
  members: [cat]
  groups: {readers: [auditors]}
  namespaceLabels: {team: sky, stage: trial}
  namespaceAnnotations: {example.com/note: kept}
  quota: {quotaName: small, overrides: {secrets: 20}}
  dependsOn: [{apiVersion: a.example.com/v1, kind: Database, namespace: shop, name: orders}]
---
apiVersion: knockon.dev/v1beta1
kind: ProjectDefinition
metadata: {name: cygnus}
spec:
  admins: [dan]
  deletionPolicy: Delete
  quota: {quotaDefinition: {resourceQuota: {hard: {pods: 1}, scopes: [BestEffort]}}}
---
apiVersion: knockon.dev/v1beta1
kind: ProjectDefinition
metadata: {name: draco}
spec: {admins: [eve], quota: {quotaName: small}}
---
apiVersion: knockon.dev/v1beta1
kind: ProjectDefinition
metadata: {name: waiting}
spec: {admins: [fay], quota: {quotaName: late}}
---
apiVersion: knockon.dev/v1beta1
kind: ProjectDefinition
metadata: {name: paused}
spec: {admins: [gus], suspend: true}
---
apiVersion: v1
kind: Secret
metadata: {namespace: shop, name: bucket}
stringData: {key: first}
---
apiVersion: cache.example.com/v1alpha1
kind: Memcached
metadata: {namespace: shop, name: sessions}
spec: {size: 1}
