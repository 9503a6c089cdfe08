apiVersion: v1
kind: Namespace
metadata: {name: platform}
---
apiVersion: v1
kind: ConfigMap
metadata: {namespace: platform, name: ca-bundle}
data: {ca.crt: the first bundle}
---
apiVersion: v1
kind: Namespace
metadata: {name: chat}
---
apiVersion: v1
kind: Secret
metadata: {namespace: chat, name: primary-token}
stringData: {token: example}
---
apiVersion: v1
kind: Secret
metadata: {namespace: chat, name: fallback-token}
stringData: {token: example}
---
apiVersion: llm.example.com/v1
kind: Gateway
metadata: {namespace: chat, name: gateway}
spec:
  providers:
    - {name: primary, secret: primary-token}
    - {name: fallback, secret: fallback-token}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: chat
  name: gateway
  labels: {trusts: platform-ca}
spec:
  selector:
    matchLabels: {app: gateway}
  template:
    metadata:
      labels: {app: gateway}
    spec:
      containers:
        - {name: gateway, image: "nginx:1.27"}
