package project

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"knockon.dev/knockon/controller/write"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/internal/wellknown"
)

// A namespaceRecord, kept in an annotation, is what a later pass must know of
// earlier ones. An edit to a quota does not change it.
type namespaceRecord struct {
	Version int    `json:"v"`
	Project string `json:"project"`
	// Labels and Annotations are the keys that the definition set, and so may take away.
	Labels      []string `json:"labels,omitempty"`
	Annotations []string `json:"annotations,omitempty"`
	// Fields are those that the definition used, where its kind is not ours.
	Fields []string `json:"fields,omitempty"`
	// Switching is set from a change of quotaName, or the removal of an override, until the new limits are enforced.
	Switching bool `json:"switching,omitempty"`
}

// record returns the zero record if the namespace has none for this project.
func (p *pass) record() namespaceRecord {
	var record namespaceRecord
	if p.namespace == nil || json.Unmarshal([]byte(annotationOf(p.namespace, wellknown.ManagedAnnotation)), &record) != nil || record.Project != p.name {
		return namespaceRecord{}
	}
	return record
}

// established reports whether an earlier pass has recorded the project on the namespace.
func (p *pass) established() bool { return p.previous.Project == p.name }

// obstacle says why the definition cannot be acted on, or is nil.
func (p *pass) obstacle() error {
	switch lost := p.lostFields(); {
	case p.namespaceErr != nil:
		return p.namespaceErr
	case len(lost) > 0:
		return decide.Problemf(decide.ReasonKindUnavailable,
			"%s at %s has no place for %s, which this project used; give the new path with --field, or remove the annotation %s from the namespace to accept the loss",
			p.definition.GetKind(), p.definition.GetAPIVersion(), strings.Join(lost, ", "), wellknown.ManagedAnnotation)
	case p.spec.invalid != nil:
		return p.spec.invalid
	case p.Protects(p.name):
		return decide.Problemf(reasonNamespaceConflict, "Namespace %s is protected and can never be a project; choose another metadata.name", p.name)
	case p.namespace != nil && p.namespace.GetDeletionTimestamp() != nil:
		return decide.Problemf(reasonNamespaceTerminating, "Namespace %s is being deleted; it is created again once it is gone", p.name)
	case p.namespace != nil && !p.ours:
		return decide.Problemf(reasonNamespaceConflict,
			"Namespace %s exists and is not this project's; to hand it over, run: kubectl annotate namespace %[1]s %s=%[1]s", p.name, wellknown.AdoptAnnotation)
	}
	return nil
}

// lostFields names the fields that this project used and its kind's schema no
// longer has. They were renamed, not emptied. A watch knows that of the changes
// it lives through; this covers those made while no operator ran.
func (p *pass) lostFields() []string {
	resource, err := p.definitions.Resource()
	if err != nil || !p.servesForeignKind() {
		return nil
	}
	table := p.Layout.at(resource.Version)
	return slices.DeleteFunc(slices.Clone(p.previous.Fields), func(name string) bool {
		at, known := table[name]
		return !known || at.scattered || resource.Shape.Has(at.path)
	})
}

func (p *pass) servesForeignKind() bool { return !p.engine.Definition.SameKind(DefinitionKind) }

// switching reports whether the limits in force are still those of a quota, or an override, that the definition no longer has.
func (p *pass) switching(want wantedLimits) bool {
	dropped := slices.ContainsFunc(p.overriddenBefore(), func(name string) bool { return p.spec.overrides[name] == "" })
	return p.established() && p.spec.quotaName != "" &&
		(p.previous.Switching || dropped || labelOf(p.namespace, wellknown.QuotaLabel) != p.spec.quotaName) && !p.enforces(want)
}

// applyNamespace leaves p.namespace as the one that later steps are to write to, though it may not exist yet.
func (p *pass) applyNamespace(want wantedLimits) *decide.Step {
	if err := p.obstacle(); err != nil {
		return p.Fail(err)
	}
	record := namespaceRecord{Version: 1, Project: p.name, Labels: sortedKeys(p.spec.labels), Annotations: sortedKeys(p.spec.annotations), Switching: p.switching(want)}
	if p.servesForeignKind() {
		record.Fields = p.spec.fields
	}
	encoded, _ := json.Marshal(record) //nolint:errchkjson // Nothing but plain values.

	labels, annotations := maps.Clone(p.spec.labels), maps.Clone(p.spec.annotations)
	labels[wellknown.ProjectLabel], annotations[wellknown.ManagedAnnotation] = p.name, string(encoded)
	if p.spec.quotaName != "" {
		labels[wellknown.QuotaLabel] = p.spec.quotaName
	}
	desired := p.child("v1", "Namespace", "", p.name)
	desired.SetLabels(labels)
	desired.SetAnnotations(annotations)

	step := p.Add(decide.Apply{Watch: p.namespaces, Live: p.namespace, Desired: write.Desired{
		Object: desired, Exact: true, DropLabels: append(p.previous.Labels, wellknown.QuotaLabel), DropAnnotations: p.previous.Annotations,
	}})
	if p.namespace == nil {
		p.namespace, p.creates = desired, true
		p.Remember(func(o *decide.Outcome) {
			if created := o.Of(step).Object; created != nil {
				p.states.holdNamespace(p.name, created.GetUID())
			}
		})
	}
	return step
}
