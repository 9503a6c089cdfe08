package record

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/schema"
	"knockon.dev/knockon/schema/watches"
)

// A Source is one thing that a dependent follows: one named object, or a set of them.
type Source struct {
	Watch     *watch.Watch
	Namespace string
	// Name is set for one object. Set describes several, by their selector or pattern. Both are part of the stored ID.
	Name, Set string
	Fields    []schema.Path
	// OptIn marks a set whose objects name the dependent themselves. One that joins it is a new reference, and not a change.
	OptIn bool

	Objects []*unstructured.Unstructured
	// Ignores picks the objects that have opted out. It may be nil.
	Ignores func(*unstructured.Unstructured) bool
	// Annotation is one more key for a touch to set.
	Annotation string
}

// Sources are all those of one dependent.
type Sources struct {
	Found []Source
	// Errs are from reads that failed. What those might have led to is unknown.
	Errs []error
	// Invalid is an error in an annotation, which therefore leads to no source.
	Invalid error
}

// Add notes the result of a read.
func (s *Sources) Add(found []Source, err error) {
	s.Found = append(s.Found, found...)
	if err != nil {
		s.Errs = append(s.Errs, err)
	}
}

// For returns copies of s for a selection. Each name is a source of its own, so that naming one more is no change in the others.
func (s Source) For(selection watches.Selection, found []*unstructured.Unstructured) []Source {
	s.Namespace = selection.Namespace
	if selection.Selector != nil {
		s.Set, s.Objects = s.Set+"labels "+selection.Selector.String(), found
		return []Source{s}
	}
	var sources []Source
	for _, name := range selection.Names {
		s.Name, s.Objects = name, nil
		if i := slices.IndexFunc(found, func(obj *unstructured.Unstructured) bool { return obj.GetName() == name }); i >= 0 {
			s.Objects = found[i : i+1]
		}
		sources = append(sources, s)
	}
	return sources
}

// id changes with what is asked for, so a new reference is a new source and
// not a change. It does not change with the kind's version or spelling.
func (s Source) id(kind string) string {
	fields := make([]string, len(s.Fields))
	for i, field := range s.Fields {
		fields[i] = field.String()
	}
	return Digest(nil, []any{kind, s.Namespace, s.Name, s.Set, fields})
}

// nameOf is an object's name in the record.
func (s Source) nameOf(obj *unstructured.Unstructured) string {
	if s.Namespace != "" {
		return obj.GetName()
	}
	return decide.ObjectName(watch.KeyOf(obj))
}

// keyOf is the inverse of nameOf.
func (s Source) keyOf(recorded string) types.NamespacedName {
	if namespace, name, qualified := strings.Cut(recorded, "/"); qualified {
		return types.NamespacedName{Namespace: namespace, Name: name}
	}
	return types.NamespacedName{Namespace: s.Namespace, Name: recorded}
}

// A Change is one reason for a touch or a restart. Its text holds no value.
type Change struct {
	Source  Source
	Subject string // "Kind namespace/name"
	What    string
	// Objects are those in which the change lies, if that is known.
	Objects []*unstructured.Unstructured
}

// Describe lists the first few changes.
func Describe(changes []Change) string {
	const shown = 3
	lines := sets.New[string]()
	for _, c := range changes {
		lines.Insert(c.Subject + ": " + c.What)
	}
	sorted := sets.List(lines)
	if len(sorted) > shown {
		sorted = append(sorted[:shown], fmt.Sprintf("and %d more", len(sorted)-shown))
	}
	return strings.Join(sorted, "; ")
}

// ToSeconds shortens the time of a touch or a restart for a message.
func ToSeconds(timestamp string) string {
	if at, err := time.Parse(time.RFC3339Nano, timestamp); err == nil {
		return at.Format(time.RFC3339)
	}
	return timestamp
}
