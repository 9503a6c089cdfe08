# Needs the Prometheus Operator. Without it, the spec of alerts.yaml is an ordinary rule file.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: knockon-system
resources:
  - podmonitor.yaml
  - alerts.yaml
