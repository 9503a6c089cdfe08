apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: a.example.com/v1
kind: Database
metadata:
  namespace: shop
  name: orders
spec:
  endpoint: orders-1:5432
  size: 10
---
apiVersion: b.example.com/v1
kind: Backup
metadata:
  namespace: shop
  name: nightly
spec:
  database: orders
  credentials: bucket
