package project

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/internal/wellknown"
	"knockon.dev/knockon/mapping"
)

// QuotaNameOf returns the quota that a definition names, or "".
func (l *Layout) QuotaNameOf(definition *unstructured.Unstructured) string {
	return l.readDefinition(definition).quotaName
}

// recordQuota lists the named quota among the inputs that `why` and `plan` see, as a pass
// that is suspended or stuck does not read it. It changes nothing about what wakes the project.
func (p *pass) recordQuota() {
	if p.reader.Record && p.spec.quotaName != "" {
		quota := mapping.Dependency{Kind: p.quotas.Kind(), Name: p.spec.quotaName, Fields: p.parsed.paths}
		p.reader.Reads = append(p.reader.Reads, decide.Read{Dependency: quota, Purpose: decide.Input})
	}
}

// NameOf returns the project whose label obj carries, or "".
func NameOf(obj *unstructured.Unstructured) string { return obj.GetLabels()[wellknown.ProjectLabel] }
