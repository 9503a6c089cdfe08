# Records what ServiceAccounts outside the cluster's own namespaces do, and the harness's marks.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: Metadata
    nonResourceURLs: ["/knockon-e2e/*"]
  - level: None
    userGroups: ["system:serviceaccounts:kube-system", "system:serviceaccounts:local-path-storage"]
  - level: Metadata
    userGroups: ["system:serviceaccounts"]
  - level: None
