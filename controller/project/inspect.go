package project

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/schema"
)

// QuotaNameOf returns the quota that a definition names, or "". A pass that is
// suspended or stuck does not read it, so its reads would not tell.
func (l *Layout) QuotaNameOf(definition *unstructured.Unstructured) string {
	return l.readDefinition(definition).quotaName
}

// NameOf returns the project whose label obj carries, or "".
func NameOf(obj *unstructured.Unstructured) string { return obj.GetLabels()[projectLabel] }

// LimitsPaths returns the only fields of a quota that matter to its projects.
func (l *Layout) LimitsPaths() []schema.Path { return l.limitsPaths() }

// ReservedIn picks the objects that the named project writes by itself, which no template may render.
func ReservedIn(project string) func(*unstructured.Unstructured) bool {
	return (&pass{reconciler: &reconciler{}, name: project}).extrasOwner().Reserved
}
