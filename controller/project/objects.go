package project

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller/write"
	"knockon.dev/knockon/internal/wellknown"
)

// child begins one of the project's objects.
func (p *pass) child(apiVersion, kind, namespace, name string) *unstructured.Unstructured {
	metadata := map[string]any{"name": name, "labels": map[string]any{wellknown.ProjectLabel: p.name}}
	if namespace != "" {
		metadata["namespace"] = namespace
	}
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": apiVersion, "kind": kind, "metadata": metadata}}
}

// hasLabelled reports whether obj exists and bears the project's label.
func (p *pass) hasLabelled(obj *unstructured.Unstructured) bool {
	return obj != nil && labelOf(obj, wellknown.ProjectLabel) == p.name
}

// isAnotherOwners reports whether the templates of some other owner, such as the Namespace, have made obj under one of our names.
func (p *pass) isAnotherOwners(obj *unstructured.Unstructured) bool {
	return obj != nil && labelOf(obj, wellknown.InstallLabel) == p.engine.Name && !p.hasLabelled(obj) && metav1.GetControllerOfNoCopy(obj) != nil
}

// takeOver has d take the other owner's marks off live. That owner then reports a Conflict, and does not write it back.
func (p *pass) takeOver(live *unstructured.Unstructured, d write.Desired) write.Desired {
	if p.isAnotherOwners(live) {
		other, disown := metav1.GetControllerOfNoCopy(live).UID, d.Disown
		d.DropLabels = []string{wellknown.InstallLabel, wellknown.OwnerLabel}
		d.Disown = func(owner metav1.OwnerReference) bool { return owner.UID == other || disown != nil && disown(owner) }
	}
	return d
}

// withoutOwners returns the merge patch that takes the picked owner references off obj.
func withoutOwners(obj *unstructured.Unstructured, pick func(metav1.OwnerReference) bool) map[string]any {
	patch := unstructured.Unstructured{Object: map[string]any{}}
	patch.SetOwnerReferences(slices.DeleteFunc(obj.GetOwnerReferences(), pick))
	return patch.Object
}

// labelOf and annotationOf spare the copy that GetLabels and GetAnnotations make.
func labelOf(obj *unstructured.Unstructured, key string) string {
	value, _, _ := unstructured.NestedString(obj.Object, "metadata", "labels", key)
	return value
}

func annotationOf(obj *unstructured.Unstructured, key string) string {
	value, _, _ := unstructured.NestedString(obj.Object, "metadata", "annotations", key)
	return value
}
