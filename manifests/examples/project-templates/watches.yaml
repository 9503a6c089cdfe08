# Every project gets the objects in templates/.
- group: knockon.dev
  kind: ProjectDefinition
  dependsOn:
    - {kind: Secret, namespace: platform, name: pull-secret, as: pullSecret}
  templates: templates/
