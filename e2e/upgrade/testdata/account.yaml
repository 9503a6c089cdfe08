# A template with a list that others share, and a value that the server does not keep.
apiVersion: v1
kind: ServiceAccount
metadata: {name: builder}
imagePullSecrets: [{name: pull-secret}]
---
apiVersion: v1
kind: Service
metadata: {name: builder}
spec: {clusterIP: None, externalName: "", ports: [{port: 80}]}
