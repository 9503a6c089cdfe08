# The objects that are restarted or touched. newModel says what each of them follows.
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: shop
  name: web
  annotations: {knockon.dev/restart: auto}
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - {name: main, image: web, envFrom: [{configMapRef: {name: settings}}]}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: shop
  name: api
  labels: {pulls: "true"}
  annotations: {knockon.dev/restart: auto}
spec:
  replicas: 0
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}}
    spec:
      containers:
        - {name: main, image: api, env: [{name: PASSWORD, valueFrom: {secretKeyRef: {name: login, key: used}}}]}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: shop
  name: worker
  labels: {pulls: "true"}
spec:
  replicas: 0
  selector: {matchLabels: {app: worker}}
  template:
    metadata: {labels: {app: worker}}
    spec:
      containers: [{name: main, image: worker}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  namespace: shop
  name: store
  annotations: {knockon.dev/restart-on: secret/login}
spec:
  replicas: 0
  selector: {matchLabels: {app: store}}
  template:
    metadata: {labels: {app: store}}
    spec:
      containers: [{name: main, image: store}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  namespace: shop
  name: agent
  annotations: {knockon.dev/restart: auto}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      nodeSelector: {example.com/no-node-has-this: "true"}
      containers: [{name: main, image: agent}]
      volumes:
        - {name: settings, configMap: {name: settings, items: [{key: used, path: used}]}}
---
apiVersion: faults.example.com/v1
kind: Backup
metadata: {namespace: shop, name: orders-daily}
spec: {database: orders}
---
apiVersion: faults.example.com/v1
kind: Backup
metadata: {namespace: shop, name: orders-weekly}
spec: {database: orders}
---
apiVersion: faults.example.com/v1
kind: Backup
metadata: {namespace: shop, name: stock-daily}
spec: {database: stock}
