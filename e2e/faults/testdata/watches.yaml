- kind: Backup.faults.example.com
  dependsOn:
    - {kind: Database.faults.example.com, name: "${spec.database}", fields: [spec.used]}
  touch: true

- kind: Secret
  namespace: platform
  name: pull-secret
  restart:
    - {kind: Deployment, namespace: shop, selector: {matchLabels: {pulls: "true"}}}

- kind: Site.faults.example.com
  dependsOn:
    - {kind: ConfigMap, name: theme, as: theme}
  templates: page.yaml

- kind: ProjectDefinition.knockon.dev
  dependsOn:
    - {kind: ConfigMap, namespace: platform, name: ca-bundle, as: bundle}
  templates: ca-bundle.yaml

- kind: ProjectDefinition.knockon.dev
  name: audited
  dependsOn:
    - {kind: ConfigMap, namespace: platform, name: on-call, as: onCall}
  templates: auditors.yaml
