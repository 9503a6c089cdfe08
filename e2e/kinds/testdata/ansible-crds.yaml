# Stand-ins for the CRDs of the Ansible project operator.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: projectdefinitions.project.oddbit.com
spec:
  group: project.oddbit.com
  scope: Cluster
  names: {kind: ProjectDefinition, plural: projectdefinitions}
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                description: {type: string}
                requester: {type: string}
                admins: {type: array, items: {type: string}}
                members: {type: array, items: {type: string}}
                readers: {type: array, items: {type: string}}
                quota:
                  type: object
                  properties:
                    quotaName: {type: string}
                    quotaDefinition: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: projectquota.project.oddbit.com
spec:
  group: project.oddbit.com
  scope: Cluster
  names: {kind: ProjectQuota, plural: projectquota}
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                resourceQuota: {type: object, x-kubernetes-preserve-unknown-fields: true}
                limitRange: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
