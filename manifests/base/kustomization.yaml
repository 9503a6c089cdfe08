# The install for the default flags. Other flags may need other rights, so print
# those with "knockon manifests". The same goes for another namespace
# (--state-namespace): kustomize's "namespace" would also move the Role in "default".
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../crds
  - operator.yaml
