package project

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/internal/wellknown"
)

// QuotaNameOf returns the quota that a definition names, or "". A pass that is
// suspended or stuck does not read it, so its reads would not tell.
func (l *Layout) QuotaNameOf(definition *unstructured.Unstructured) string {
	return l.readDefinition(definition).quotaName
}

// NameOf returns the project whose label obj carries, or "".
func NameOf(obj *unstructured.Unstructured) string { return obj.GetLabels()[wellknown.ProjectLabel] }
