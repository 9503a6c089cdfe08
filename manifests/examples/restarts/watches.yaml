# A system object: a new CA bundle restarts the workloads that trust it.
- kind: ConfigMap
  namespace: platform
  name: ca-bundle
  restart:
    - {kind: Deployment, namespace: chat, selector: {matchLabels: {trusts: platform-ca}}}

# A custom resource: each provider of a Gateway names its credentials.
- group: llm.example.com
  kind: Gateway
  dependsOn:
    - {kind: Secret, name: "${spec.providers.map(p, p.secret)}"}
  restart:
    - {kind: Deployment, name: "${metadata.name}"}
