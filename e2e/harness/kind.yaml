# One node whose API server audits into a folder of the host, which the harness fills in.
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
nodes:
  - role: control-plane
    extraMounts:
      - {hostPath: AUDIT_DIR, containerPath: /audit}
kubeadmConfigPatches:
  - |
    kind: ClusterConfiguration
    apiServer:
      extraArgs:
        enable-admission-plugins: NodeRestriction,OwnerReferencesPermissionEnforcement
        audit-policy-file: /audit/policy.yaml
        audit-log-path: /audit/audit.log
        audit-log-maxsize: "100000"
      extraVolumes:
        - {name: audit, hostPath: /audit, mountPath: /audit, pathType: Directory}
    controllerManager:
      extraArgs:
        kube-api-qps: "2000"
        kube-api-burst: "4000"
