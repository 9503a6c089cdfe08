apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: projectquotas.knockon.dev
  labels:
    app.kubernetes.io/name: knockon
spec:
  group: knockon.dev
  scope: Cluster
  names:
    kind: ProjectQuota
    listKind: ProjectQuotaList
    plural: projectquotas
    singular: projectquota
    shortNames: [pq]
    categories: [knockon]
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: CPU
          description: The hard limit on requests.cpu.
          type: string
          jsonPath: .spec.resourceQuota.hard.requests\.cpu
        - name: Memory
          description: The hard limit on requests.memory.
          type: string
          jsonPath: .spec.resourceQuota.hard.requests\.memory
        - name: Projects
          type: integer
          jsonPath: .status.projects
        - name: Updated
          type: integer
          jsonPath: .status.updated
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
        - name: Description
          type: string
          priority: 1
          jsonPath: .spec.description
        - name: Message
          type: string
          priority: 1
          jsonPath: .status.conditions[?(@.type=="Ready")].message
      schema:
        openAPIV3Schema:
          description: >-
            A ProjectQuota is a named set of limits. An edit to it reaches every
            project whose ProjectDefinition names it in spec.quota.quotaName.
          type: object
          properties:
            apiVersion:
              description: The group and version of this object, knockon.dev/v1beta1.
              type: string
            kind:
              description: The kind of this object, ProjectQuota.
              type: string
            metadata:
              type: object
              properties:
                # The name becomes the value of the label knockon.dev/quota.
                name:
                  type: string
                  maxLength: 63
            spec:
              description: The limits that each project with this quota gets.
              type: object
              # Server-side apply turns a map that it empties into null, so each is nullable.
              nullable: true
              properties:
                description:
                  description: What the quota is meant for. Editing it changes no project.
                  type: string
                resourceQuota:
                  description: >-
                    The spec of the ResourceQuota named "default" in the project's
                    namespace. Without it, the project has no ResourceQuota.
                  type: object
                  nullable: true
                  properties:
                    hard:
                      description: >-
                        The most that the namespace may use of each resource, such as
                        requests.cpu, limits.memory or pods.
                      type: object
                      nullable: true
                      # A quantity has no type here, because int-or-string would refuse a
                      # bare 0.5. Each check below binds only values of its own type: the
                      # pattern strings, the minimum numbers, "not" booleans, and the
                      # impossible bounds lists and maps.
                      additionalProperties: &quantity
                        description: A quantity that is not negative, such as 20, 0.5, 500m or 1.5Gi.
                        x-kubernetes-preserve-unknown-fields: true
                        pattern: '^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$'
                        maxLength: 64
                        minimum: 0
                        not: {enum: [true, false]}
                        minItems: 1
                        maxItems: 0
                        minProperties: 1
                        maxProperties: 0
                    scopes:
                      description: Count only the objects that match all of these scopes.
                      type: array
                      items:
                        type: string
                        enum: &scopes
                          - Terminating
                          - NotTerminating
                          - BestEffort
                          - NotBestEffort
                          - PriorityClass
                          - CrossNamespacePodAffinity
                          - VolumeAttributesClass
                    scopeSelector:
                      description: Like scopes, with an operator and values for each scope.
                      type: object
                      nullable: true
                      properties:
                        matchExpressions:
                          description: Count only the objects that meet all of these requirements.
                          type: array
                          items:
                            type: object
                            required: [scopeName, operator]
                            properties:
                              scopeName:
                                description: The scope that the requirement is about.
                                type: string
                                enum: *scopes
                              operator:
                                description: How the scope relates to the values.
                                type: string
                                enum: [In, NotIn, Exists, DoesNotExist]
                              values:
                                description: The values for In and NotIn, such as names of priority classes.
                                type: array
                                items:
                                  type: string
                limitRange:
                  description: >-
                    The spec of the LimitRange named "default" in the project's
                    namespace. Without it, the project has no LimitRange.
                  type: object
                  nullable: true
                  properties:
                    limits:
                      description: Bounds and defaults, with one entry for each type of object.
                      type: array
                      items:
                        type: object
                        required: [type]
                        properties:
                          type:
                            description: >-
                              What the entry applies to: Container, Pod,
                              PersistentVolumeClaim, or a type with a domain such as
                              openshift.io/Image.
                            type: string
                            pattern: '^(Container|Pod|PersistentVolumeClaim|[-a-z0-9.]+/[-A-Za-z0-9_.]+)$'
                          min:
                            description: The least of each resource that one object may ask for.
                            type: object
                            additionalProperties: *quantity
                          max:
                            description: The most of each resource that one object may ask for.
                            type: object
                            additionalProperties: *quantity
                          default:
                            description: The limits given to a container that states none.
                            type: object
                            additionalProperties: *quantity
                          defaultRequest:
                            description: The requests given to a container that states none.
                            type: object
                            additionalProperties: *quantity
                          maxLimitRequestRatio:
                            description: The most that a limit may be, as a multiple of its request.
                            type: object
                            additionalProperties: *quantity
            status:
              description: How far the quota has reached its projects.
              type: object
              # Flux takes an object without a status for healthy.
              default: {observedGeneration: -1}
              properties:
                projects:
                  description: How many projects name this quota.
                  type: integer
                updated:
                  description: How many of them have its current limits.
                  type: integer
                notUpdated:
                  description: The first 20 projects that lack the current limits.
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        description: The name of the project.
                        type: string
                      reason:
                        description: The cause in one word, for programs.
                        type: string
                      message:
                        description: The cause and its cure, for people.
                        type: string
                observedGeneration:
                  description: The metadata.generation that this status describes, or -1 until Knockon has seen the object.
                  type: integer
                  format: int64
                conditions:
                  description: >-
                    Ready is true when every project that is not suspended has this
                    generation of the quota. Its reasons are UpToDate, Updating,
                    QuotaPending, UpdateFailed and InvalidSpec.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type:
                        description: What the condition is about.
                        type: string
                      status:
                        description: Whether the condition holds.
                        type: string
                        enum: ["True", "False", Unknown]
                      reason:
                        description: The cause in one word, for programs.
                        type: string
                      message:
                        description: The cause and its cure, for people.
                        type: string
                      observedGeneration:
                        description: The metadata.generation that the condition describes.
                        type: integer
                        format: int64
                      lastTransitionTime:
                        description: When the status last changed.
                        type: string
                        format: date-time
