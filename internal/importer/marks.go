package importer

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"knockon.dev/knockon/internal/wellknown"
)

// marked reports whether the operator would take the object for this project's own.
func (p *project) marked(o object) bool {
	return o.Labels[wellknown.ProjectLabel] == p.name ||
		// On a namespace, the annotation is only a sign that the adopt commands have been run.
		o.Kind != "Namespace" && o.Annotations[wellknown.AdoptAnnotation] == p.name ||
		slices.ContainsFunc(o.OwnerReferences, func(owner metav1.OwnerReference) bool { return isDefinition(owner, p.name) })
}

// isDefinition holds for any API group, as it does in the operator.
func isDefinition(owner metav1.OwnerReference, project string) bool {
	return owner.Kind == "ProjectDefinition" && owner.Name == project
}

// tracker names the deploy tool that has left its mark on an object, if any.
func tracker(o object) string {
	const managedBy = "app.kubernetes.io/managed-by"
	switch {
	case o.Annotations["argocd.argoproj.io/tracking-id"] != "", o.Labels["argocd.argoproj.io/instance"] != "":
		return "Argo CD"
	case o.Labels["kustomize.toolkit.fluxcd.io/name"] != "", o.Labels["helm.toolkit.fluxcd.io/name"] != "":
		return "Flux"
	case o.Annotations["meta.helm.sh/release-name"] != "":
		return "Helm"
	case o.Labels["app.kubernetes.io/instance"] != "": // Argo CD's mark before 3.0, and set by most charts
		return "Argo CD or Helm"
	case o.Labels[managedBy] != "knockon":
		return o.Labels[managedBy]
	}
	return ""
}
