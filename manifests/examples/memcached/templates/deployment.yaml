apiVersion: apps/v1
kind: Deployment
metadata:
  name: ${metadata.name}-memcached
spec:
  replicas: ${spec.size}
  selector:
    matchLabels:
      app: memcached
      instance: ${metadata.name}
  template:
    metadata:
      labels:
        app: memcached
        instance: ${metadata.name}
    spec:
      containers:
        - name: memcached
          image: ${vars.image}
          command: [memcached, --memory-limit=64]
          ports:
            - containerPort: 11211
