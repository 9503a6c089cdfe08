apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: memcacheds.cache.example.com
spec:
  group: cache.example.com
  scope: Namespaced
  names: {kind: Memcached, singular: memcached, plural: memcacheds}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Size, type: integer, jsonPath: .status.size}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A pool of memcached servers.
          type: object
          properties:
            spec:
              type: object
              properties:
                size:
                  description: How many servers to run. The default is 1.
                  type: integer
                  minimum: 0
            status:
              description: The Ready condition, and the fields that watches.yaml adds.
              type: object
              x-kubernetes-preserve-unknown-fields: true
