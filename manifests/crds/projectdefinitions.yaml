apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: projectdefinitions.knockon.dev
  labels:
    app.kubernetes.io/name: knockon
spec:
  group: knockon.dev
  scope: Cluster
  names:
    kind: ProjectDefinition
    listKind: ProjectDefinitionList
    plural: projectdefinitions
    singular: projectdefinition
    shortNames: [pd]
    categories: [knockon]
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Quota
          type: string
          jsonPath: .spec.quota.quotaName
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
        - name: Requester
          type: string
          priority: 1
          jsonPath: .spec.requester
        - name: Message
          type: string
          priority: 1
          jsonPath: .status.conditions[?(@.type=="Ready")].message
      # The API server runs CEL rules on every write of the status too, but
      # patterns and bounds only when the spec is written. So CEL is kept for
      # what nothing else can say.
      schema:
        openAPIV3Schema:
          description: >-
            A ProjectDefinition describes a namespace of the same name, its limits
            and who may use it. Whoever can write one can grant access.
          type: object
          properties:
            apiVersion:
              description: The group and version of this object, knockon.dev/v1beta1.
              type: string
            kind:
              description: The kind of this object, ProjectDefinition.
              type: string
            metadata:
              type: object
              properties:
                # The name becomes the name of a namespace.
                name:
                  type: string
                  maxLength: 63
                  pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'
            spec:
              description: What the project should have. Every field is optional.
              type: object
              # Server-side apply turns a map that it empties into null, so each is nullable.
              nullable: true
              properties:
                description:
                  description: >-
                    What the project is for. It becomes the namespace's annotation
                    openshift.io/display-name.
                  type: string
                requester:
                  description: >-
                    Who asked for the project. It becomes the namespace's annotation
                    openshift.io/requester, and grants nothing.
                  type: string
                admins:
                  description: Users with the admin level, by default the ClusterRole admin.
                  type: array
                  items: &subject
                    description: A name as the cluster knows it, with no white space around it.
                    type: string
                    minLength: 1
                    pattern: '^[^\s\pZ](.*[^\s\pZ])?$'
                members:
                  description: Users with the member level, by default the ClusterRole edit.
                  type: array
                  items: *subject
                readers:
                  description: Users with the reader level, by default the ClusterRole view.
                  type: array
                  items: *subject
                groups:
                  description: Existing groups to give access to. They are bound, and never written.
                  type: object
                  nullable: true
                  properties:
                    admins:
                      description: Groups with the admin level.
                      type: array
                      items: *subject
                    members:
                      description: Groups with the member level.
                      type: array
                      items: *subject
                    readers:
                      description: Groups with the reader level.
                      type: array
                      items: *subject
                namespaceLabels:
                  description: >-
                    Labels for the namespace. One taken out of here leaves the namespace;
                    those that others set stay. knockon.dev/* and
                    kubernetes.io/metadata.name are reserved.
                  type: object
                  nullable: true
                  maxProperties: 256
                  additionalProperties:
                    type: string
                    maxLength: 63
                    pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$'
                  x-kubernetes-validations:
                    - rule: self.all(k, !k.startsWith('knockon.dev/'))
                      messageExpression: >-
                        'labels under knockon.dev/ are reserved; remove %s'.format([
                        self.filter(k, k.startsWith('knockon.dev/'))])
                      message: labels under knockon.dev/ are reserved
                    - rule: "!('kubernetes.io/metadata.name' in self)"
                      message: the label kubernetes.io/metadata.name is reserved; remove it
                    - rule: >-
                        self.all(k, k.indexOf('/') <= 253 && k.matches(
                        '^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                      messageExpression: >-
                        'not valid as label keys, which look like team or example.com/team: %s'.format([
                        self.filter(k, !(k.indexOf('/') <= 253 && k.matches(
                        '^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')))])
                      message: each key must be a valid label key, such as team or example.com/team
                namespaceAnnotations:
                  description: >-
                    Annotations for the namespace. One taken out of here leaves the
                    namespace; those that others set stay. knockon.dev/* is reserved.
                  type: object
                  nullable: true
                  maxProperties: 256
                  additionalProperties:
                    type: string
                  x-kubernetes-validations:
                    - rule: self.all(k, !k.startsWith('knockon.dev/'))
                      messageExpression: >-
                        'annotations under knockon.dev/ are reserved; remove %s'.format([
                        self.filter(k, k.startsWith('knockon.dev/'))])
                      message: annotations under knockon.dev/ are reserved
                    - rule: >-
                        self.all(k, k.indexOf('/') <= 253 && k.matches(
                        '(?i)^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$'))
                      messageExpression: >-
                        'not valid as annotation keys, which look like team or example.com/team: %s'.format([
                        self.filter(k, !(k.indexOf('/') <= 253 && k.matches(
                        '(?i)^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$')))])
                      message: each key must be a valid annotation key, such as team or example.com/team
                quota:
                  description: >-
                    The project's limits, from a shared ProjectQuota or written here.
                    Nobody gets access until they are in force.
                  type: object
                  nullable: true
                  x-kubernetes-validations:
                    - rule: "!(has(self.quotaName) && has(self.quotaDefinition))"
                      message: set quotaName or quotaDefinition, not both
                  properties:
                    quotaName:
                      description: The ProjectQuota that this project follows.
                      type: string
                      maxLength: 63
                      pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$'
                    quotaDefinition:
                      description: Limits for this project alone, in place of quotaName.
                      type: object
                      nullable: true
                      properties:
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
                    overrides:
                      description: >-
                        Hard limits laid over those of the named quota. The others still
                        follow that quota.
                      type: object
                      nullable: true
                      additionalProperties: *quantity
                dependsOn:
                  description: >-
                    Objects that must exist before anybody gets access. The operator must
                    watch their kinds (knockon run --watch).
                  type: array
                  items:
                    type: object
                    required: [apiVersion, kind, name]
                    properties:
                      apiVersion:
                        description: The object's group and version, such as billing.example.com/v1.
                        type: string
                        minLength: 1
                      kind:
                        description: The object's kind.
                        type: string
                        minLength: 1
                      namespace:
                        description: The object's namespace, if its kind has one; by default the project's own.
                        type: string
                        maxLength: 63
                        pattern: '^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$'
                      name:
                        description: The object's name.
                        type: string
                        minLength: 1
                      condition:
                        description: >-
                          The type of a condition that must be True in the object's status,
                          such as Ready. Without it, the object need only exist.
                        type: string
                replaces:
                  description: >-
                    Objects in the project's namespace to delete once the project's own
                    limits and bindings are in force.
                  type: array
                  items:
                    type: object
                    required: [kind, name]
                    properties:
                      kind:
                        description: The kind of the object to delete.
                        type: string
                        enum: [ResourceQuota, LimitRange, RoleBinding]
                      name:
                        description: The name of the object to delete.
                        type: string
                        minLength: 1
                deletionPolicy:
                  description: >-
                    What deleting this definition does. Retain, also meant when this is
                    unset, removes access and leaves the rest. Delete deletes the
                    namespace with all that is in it.
                  type: string
                  enum: [Retain, Delete]
                suspend:
                  description: >-
                    When true, Knockon leaves the project alone: it repairs nothing, and
                    neither grants nor revokes access.
                  type: boolean
            status:
              description: Whether the project has what its spec asks for.
              type: object
              # Flux takes an object without a status for healthy.
              default: {observedGeneration: -1}
              properties:
                observedGeneration:
                  description: The metadata.generation that this status describes, or -1 until Knockon has seen the object.
                  type: integer
                  format: int64
                conditions:
                  description: >-
                    Ready is true, with the reason Provisioned, when the project matches its
                    spec. Its other reasons include InvalidSpec, QuotaNotFound, QuotaPending,
                    DependencyNotReady, KindNotWatched, KindUnavailable, NamespaceConflict,
                    NamespaceTerminating, GroupConflict, RoleNotFound, ApplyFailed,
                    Contested and Suspended.
                    OtherQuota names any other ResourceQuota in the namespace, because the
                    lower limit wins.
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
