package project

import (
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/schema"
)

// parsedQuotas reads each state of a quota once, however many projects name it.
type parsedQuotas struct {
	layout *Layout
	// paths are the only fields of a quota that wake a project.
	paths  []schema.Path
	byName sync.Map // of parsedQuota
}

type parsedQuota struct {
	limits
	edition  edition
	invalid  error
	from     *unstructured.Unstructured
	revision decide.Revision
}

func (q *parsedQuotas) of(obj *unstructured.Unstructured, revision decide.Revision) parsedQuota {
	cached, _ := q.byName.Load(obj.GetName())
	if parsed, ok := cached.(parsedQuota); ok && parsed.revision == revision {
		return parsed
	}
	d := q.layout.decoder(obj)
	parsed := parsedQuota{limits: readLimits(d, inQuota), from: obj, revision: revision}
	if obj.GetNamespace() != "" {
		d.fault("metadata.namespace", "is set, and a quota kind must be cluster-scoped")
	}
	if parsed.invalid = d.problem(); parsed.invalid == nil {
		parsed.edition = parsed.limits.edition()
	} else {
		parsed.edition = invalidEdition
	}
	q.byName.Store(obj.GetName(), parsed)
	return parsed
}

// invalidEdition differs from every real edition, and from none at all.
var invalidEdition = edition{1}

// pendingEdition stands for limits that are on their way, and so may be any edition.
var pendingEdition = edition{0, 1}
