# Stands in for the CRD of an operator that runs a Deployment for each Gateway.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gateways.llm.example.com
spec:
  group: llm.example.com
  scope: Namespaced
  names: {kind: Gateway, plural: gateways}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                providers:
                  type: array
                  items:
                    type: object
                    properties:
                      name: {type: string}
                      secret: {type: string, description: The Secret with this provider's credentials.}
