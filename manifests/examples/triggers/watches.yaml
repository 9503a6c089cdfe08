- group: b.example.com
  kind: Backup
  dependsOn:
    - kind: Database.a.example.com
      name: ${spec.database}
      fields: [spec.endpoint]
    - kind: Secret
      name: ${spec.credentials}
      fields: [data]
  touch: {annotation: b.example.com/run-at}
