apiVersion: platform.example.com/v1
kind: Tier
metadata:
  name: bronze
spec:
  limits:
    hard: {pods: 10, requests.cpu: "2"}
---
apiVersion: platform.example.com/v1
kind: Tenant
metadata:
  name: maps
  annotations:
    example.com/title: Map tiles
spec:
  tier: bronze
  owners: [user1]
