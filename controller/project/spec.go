package project

import (
	"fmt"
	"slices"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"knockon.dev/knockon/internal/wellknown"
)

// spec is a definition, whatever its kind's layout.
type spec struct {
	labels, annotations map[string]string // for the namespace
	levels              []level

	quotaName string
	inline    limits
	overrides quantities

	dependsOn []dependency
	replaces  []replaced

	// deletesNamespace is never set in an invalid spec: a refused definition deletes nothing.
	deletesNamespace bool
	suspended        bool

	// fields names those that are set.
	fields []string
	// invalid, if not nil, says which parts of the above are wrong.
	invalid error
}

// A level is who should have one level of access.
type level struct {
	name          string
	users, groups []string
	// unreadable is set if the lists cannot be told from empty ones.
	unreadable bool
}

func (l level) usersField() string  { return inDefinition + l.name + "s" }
func (l level) groupsField() string { return inDefinition + "groups." + l.name + "s" }

// isKnown says whether the level's lists can be taken at their word: both can be read, and neither is among the lost fields.
func (l level) isKnown(lost []string) bool {
	return !l.unreadable && !slices.Contains(lost, l.usersField()) && !slices.Contains(lost, l.groupsField())
}

type replaced struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

func (l *Layout) readDefinition(definition *unstructured.Unstructured) spec {
	d := l.decoder(definition)
	var s spec
	for _, fault := range validation.IsDNS1123Label(definition.GetName()) {
		d.fault("metadata.name", "cannot name a namespace: %s", fault)
	}
	s.readNamespaceMetadata(d)
	s.readLevels(d)
	s.readQuota(d)
	s.dependsOn = readDependsOn(d)

	d.into(inDefinition+"replaces", &s.replaces)
	for i, r := range s.replaces {
		if !slices.Contains([]string{"ResourceQuota", "LimitRange", "RoleBinding"}, r.Kind) || r.Name == "" {
			d.fault(fmt.Sprintf("%s[%d]", d.path(inDefinition+"replaces"), i), "needs a name, and the kind ResourceQuota, LimitRange or RoleBinding")
		}
	}
	switch policy := d.text(inDefinition + "deletionPolicy"); policy {
	case "", "Retain", "Delete":
		s.deletesNamespace = policy == "Delete"
	default:
		d.fault(d.path(inDefinition+"deletionPolicy"), "must be Retain or Delete, not %q", policy)
	}
	s.suspended = d.flag(inDefinition + "suspend")

	slices.Sort(d.set)
	s.fields, s.invalid = slices.Compact(d.set), d.problem()
	s.deletesNamespace = s.deletesNamespace && s.invalid == nil
	return s
}

func (s *spec) readNamespaceMetadata(d *decoder) {
	const labels, annotations = inDefinition + "namespaceLabels", inDefinition + "namespaceAnnotations"
	s.labels, s.annotations = d.textMap(labels), d.textMap(annotations)
	for name, keys := range map[string]map[string]string{labels: s.labels, annotations: s.annotations} {
		for key := range keys {
			if strings.HasPrefix(key, wellknown.Prefix) || key == "kubernetes.io/metadata.name" {
				d.fault(fmt.Sprintf("%s[%q]", d.path(name), key), "is reserved; remove it")
			}
		}
	}
	for name, key := range map[string]string{"description": wellknown.DescriptionAnnotation, "requester": wellknown.RequesterAnnotation} {
		if value := d.text(inDefinition + name); value != "" {
			s.annotations[key] = value
		}
	}
	if name, set := s.annotations[wellknown.DescriptionAnnotation]; set {
		s.annotations[wellknown.DescriptionAnnotation] = displayName(name)
	}
	for _, fault := range slices.Concat(
		metavalidation.ValidateLabels(s.labels, field.NewPath(d.path(labels))),
		apivalidation.ValidateAnnotations(s.annotations, field.NewPath(d.path(annotations))),
	) {
		d.faults = append(d.faults, fault.Error())
	}
	validatePodSecurity(d, d.path(labels), s.labels)
}

// displayName puts text on one line. OpenShift rejects every update of a Project whose
// display name holds a line feed or a tab. Other text keeps its spaces.
func displayName(text string) string {
	if !strings.ContainsAny(text, "\n\r\t") {
		return text
	}
	return strings.Join(strings.Fields(text), " ")
}

func (s *spec) readLevels(d *decoder) {
	before := len(d.faults)
	d.section(inDefinition + "groups")
	groupsMalformed := len(d.faults) > before
	for _, name := range Levels {
		l := level{name: name}
		var usersOK, groupsOK bool
		l.users, usersOK = d.names(l.usersField())
		l.groups, groupsOK = d.names(l.groupsField())
		l.unreadable = !usersOK || !groupsOK || groupsMalformed
		s.levels = append(s.levels, l)
	}
}

func (s *spec) readQuota(d *decoder) {
	const name, inline, overrides = inDefinition + "quota.quotaName", inDefinition + "quota.quotaDefinition", inDefinition + "quota.overrides"
	d.section(inDefinition + "quota")
	d.section(inline)
	s.quotaName, s.inline = d.text(name), readLimits(d, inlineQuota)
	s.overrides = readQuantities(d, d.path(overrides), d.object(overrides))
	validateHard(d, d.path(overrides), s.overrides)
	s.inline.Quota.validateScoped(d, d.path(overrides), s.overrides)
	for _, fault := range validation.IsValidLabelValue(s.quotaName) {
		d.fault(d.path(name), "cannot name a quota: %s", fault)
	}
	if s.quotaName != "" && (s.inline.Quota != nil || s.inline.Range != nil) {
		d.fault(d.path(name), "and %s are both set; keep one", d.path(inline))
	}
}
