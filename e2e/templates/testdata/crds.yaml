apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: apps.templates.example.com}
spec:
  group: templates.example.com
  scope: Namespaced
  names: {kind: App, plural: apps}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: fleets.templates.example.com}
spec:
  group: templates.example.com
  scope: Cluster
  names: {kind: Fleet, plural: fleets}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
# No status subresource.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: notes.templates.example.com}
spec:
  group: templates.example.com
  scope: Namespaced
  names: {kind: Note, plural: notes, shortNames: [memo]}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
# A status schema that prunes all that Knockon writes there.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: stricts.templates.example.com}
spec:
  group: templates.example.com
  scope: Namespaced
  names: {kind: Strict, plural: stricts}
  versions:
    - name: v1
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
                text: {type: string}
                tags: {type: object, additionalProperties: {type: string}}
                ports:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: {type: string}
                      tags: {type: object, additionalProperties: {type: string}}
            status: {type: object, properties: {phase: {type: string}}}
---
# A child whose kind has two versions.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: parts.templates.example.com}
spec:
  group: templates.example.com
  scope: Namespaced
  names: {kind: Part, plural: parts}
  versions:
    - name: v1alpha1
      served: true
      storage: false
      schema: &schema
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
    - name: v1
      served: true
      storage: true
      schema: *schema
