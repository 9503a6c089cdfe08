package watch

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"knockon.dev/knockon/schema"
)

// Content says how much of each object a watch holds.
type Content int

const (
	// Whole objects come through the informer.
	Whole Content = iota
	// Metadata is all that is ever received.
	Metadata
	// Bodies watches metadata, and fetches an object only when somebody reads it.
	Bodies
	// Digests is Bodies for Secrets and ConfigMaps, with a hash in place of each value.
	Digests
)

// A Spec declares a watch. It also declares the writes that go with it, so that
// RBAC is derived from what the reconcilers do and cannot drift from it.
type Spec struct {
	Kind schema.KindRef
	// Namespaces confines a namespaced kind; nil is the whole cluster.
	Namespaces []string
	// Names confines the watch by field selector, so RBAC can name the objects too.
	Names []string
	// Labels is a label selector that the server applies.
	Labels  string
	Content Content
	// Optional marks a kind that a healthy cluster may lack.
	Optional bool
	// OwnState marks objects that the operator keeps for itself, which `why` leaves out.
	OwnState bool

	// IndexLabel is a label by whose value lists must be fast.
	IndexLabel string
	// Manager is the one field manager whose applied fields stay in the cache.
	Manager string
	// Trim drops what nobody reads. It must be idempotent.
	Trim func(*unstructured.Unstructured)

	// Reads gives the fields read at a version; see [Field].
	Reads func(version string) []Field
	// FieldsStay says that no version of the kind ever loses a field, as is true of Knockon's own CRDs.
	FieldsStay bool

	// Verbs are those used beyond list and watch.
	Verbs         []string
	WritesStatus  bool
	RecordsEvents bool
}

// A Field is something that reconcilers read of a kind. A watch never moves to
// a version that lacks one it has been reading, because every object would seem to have lost it.
type Field struct {
	// Name is the same at every version; Path may differ.
	Name string
	Path schema.Path
	// Required rules out a version that lacks the field even at the start.
	Required bool
}

// FixedFields is a Spec.Reads for paths that are the same at every version.
func FixedFields(required, optional []schema.Path) func(string) []Field {
	var fields []Field
	for i, path := range append(required[:len(required):len(required)], optional...) {
		fields = append(fields, Field{Name: path.String(), Path: path, Required: i < len(required)})
	}
	return func(string) []Field { return fields }
}

// Scope describes, for people, which objects of the kind are watched.
func (s Spec) Scope() string {
	var parts []string
	if s.Namespaces != nil {
		parts = append(parts, "in "+strings.Join(s.Namespaces, ","))
	}
	if s.Names != nil {
		parts = append(parts, "named "+strings.Join(s.Names, ","))
	}
	if s.Labels != "" {
		parts = append(parts, "labelled "+s.Labels)
	}
	if parts == nil {
		return "all"
	}
	return strings.Join(parts, " ")
}

// sharesWith reports whether one set of informers can serve both specs.
func (s Spec) sharesWith(o Spec) bool {
	return s.Trim == nil && o.Trim == nil && s.identity() == o.identity()
}

func (s Spec) identity() string {
	return fmt.Sprint(s.Kind, "|", s.Scope(), "|", s.Content, s.Optional, "|", s.IndexLabel, "|", s.Manager)
}

func (s *Spec) merge(o Spec) {
	s.Verbs = append(s.Verbs[:len(s.Verbs):len(s.Verbs)], o.Verbs...)
	s.WritesStatus = s.WritesStatus || o.WritesStatus
	s.RecordsEvents = s.RecordsEvents || o.RecordsEvents
	if first := *s; o.Reads != nil {
		s.Reads = func(version string) []Field {
			fields := first.fields(version)
			return append(fields[:len(fields):len(fields)], o.Reads(version)...)
		}
	}
}

func (s Spec) fields(version string) []Field {
	if s.Reads == nil {
		return nil
	}
	return s.Reads(version)
}

func (s Spec) fetches() bool {
	return s.Content == Bodies || s.Content == Digests
}

// AllVerbs returns Verbs and those that the watch itself uses, sorted.
func (s Spec) AllVerbs() []string {
	verbs := sets.New(s.Verbs...).Insert("list", "watch")
	if s.fetches() {
		verbs.Insert("get")
	}
	return sets.List(verbs)
}
