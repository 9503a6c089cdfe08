apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: knockon
  namespace: knockon-system
  labels:
    app.kubernetes.io/name: knockon
spec:
  groups:
    - name: knockon
      # The rules leave out the pod, so a failover does not start their clocks again.
      rules:
        - alert: KnockonQuotaStuck
          expr: max by (namespace, job, quota) (knockon_quota_projects_outdated) > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: An edit to a ProjectQuota has not reached all of its projects.
            description: >-
              {{ $value }} projects lack the current limits of {{ $labels.quota }}.
              "knockon why projectquota/{{ $labels.quota }}" names them and their causes.

        - alert: KnockonWatchDown
          # Without the state too: a watch that swings between two bad states is still down.
          expr: min by (namespace, job, kind, scope) (knockon_watch_up) == 0
          for: 10m
          labels:
            severity: critical
          annotations:
            summary: Knockon cannot see a kind, so changes to it reach nothing.
            description: >-
              The watch on {{ $labels.kind }} ({{ $labels.scope }}) is down. The label "state" of
              knockon_watch_up says how, and the operator's log says why.

        - alert: KnockonProjectsNotReady
          expr: max by (namespace, job, reason) (knockon_projects_not_ready{reason!="Suspended"}) > 0
          for: 30m
          labels:
            severity: warning
          annotations:
            summary: Some projects do not match their definitions.
            description: >-
              {{ $value }} projects are not ready, with the reason {{ $labels.reason }}.
              "kubectl get projectdefinitions -o wide" shows their messages.

        - alert: KnockonReconcilesFailing
          expr: >-
            sum by (namespace, job, controller) (rate(knockon_reconciles_total{result="error"}[15m]))
            / sum by (namespace, job, controller) (rate(knockon_reconciles_total[15m])) > 0.5
          for: 30m
          labels:
            severity: warning
          annotations:
            summary: Most of a controller's reconciles fail.
            description: >-
              {{ $value | humanizePercentage }} of the reconciles of the {{ $labels.controller }}
              controller end in an error. The operator's log names the objects.

        - alert: KnockonNoLeader
          expr: max by (namespace, job) (knockon_leader) == 0 or absent(knockon_leader)
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: No Knockon process is reconciling.
            description: >-
              Edits are not carried out, and access is not revoked. Check the operator's pods,
              their Lease, and that Prometheus can scrape them.
