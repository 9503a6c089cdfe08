# Health checks for Argo CD. Use this file as a kustomize patch, or:
#
#   kubectl -n argocd patch configmap argocd-cm --patch-file argocd-cm.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.health.knockon.dev_ProjectDefinition: |
    -- These clear by themselves once another object arrives, catches up or goes,
    -- perhaps later in the same sync. Every other reason needs a person.
    local healthOf = {
      QuotaNotFound = "Progressing",
      QuotaPending = "Progressing",
      DependencyNotReady = "Progressing",
      NamespaceTerminating = "Progressing",
      Suspended = "Suspended",
    }
    for _, condition in ipairs(obj.status and obj.status.conditions or {}) do
      if condition.type == "Ready" and condition.observedGeneration == obj.metadata.generation then
        local health = condition.status == "True" and "Healthy" or healthOf[condition.reason] or "Degraded"
        return {status = health, message = condition.message}
      end
    end
    return {status = "Progressing", message = "Waiting for Knockon to see this generation"}
  resource.customizations.health.knockon.dev_ProjectQuota: |
    local healthOf = {Updating = "Progressing", QuotaPending = "Progressing"}
    for _, condition in ipairs(obj.status and obj.status.conditions or {}) do
      if condition.type == "Ready" and condition.observedGeneration == obj.metadata.generation then
        local health = condition.status == "True" and "Healthy" or healthOf[condition.reason] or "Degraded"
        return {status = health, message = condition.message}
      end
    end
    return {status = "Progressing", message = "Waiting for Knockon to see this generation"}
