// Package watches reads the watches file and --trigger flags, and evaluates their expressions.
// It knows nothing of a cluster: callers bring the objects.
package watches

import (
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"knockon.dev/knockon/schema"
)

// Entry names a kind, what its objects depend on, and what to do for them.
// It does not change once loaded, and is safe for concurrent use.
type Entry struct {
	Origin string // "file:line" or "--trigger ..."

	Kind            schema.KindRef
	Namespace, Name string
	Selector        labels.Selector // never nil

	DependsOn []*Dependency

	Renders   bool // it has a templates key, even an empty one
	Templates []*Template
	Touch     *Touch
	// Restart lists the workloads to restart. The sources are the ConfigMaps and Secrets
	// in DependsOn or, where that is empty, the entry's own objects.
	Restart []*Reference

	ManageStatus    bool
	HasStatus       bool // it has status fields of its own
	ReconcilePeriod time.Duration

	Reads       []schema.Path // what its expressions read of the object itself
	ReadsSecret bool          // an expression reads more of a Secret than its metadata

	defaults, vars map[string]any
	status         *value
	values         map[string]any // by Key.Name
}

// Value returns what [Key.Read] made of the entry's key of that name, or nil if it has none.
func (e *Entry) Value(key string) any { return e.values[key] }

// Touch is the action that patches an object's metadata when a dependency changes.
type Touch struct {
	Annotation string // one more key to set to the time, or ""
}

// Dependency is a reference to objects whose changes an entry follows.
type Dependency struct {
	Reference
	As       string // its name in expressions, or ""
	Optional bool
	Fields   []schema.Path // as written
	Reads    []schema.Path // what expressions read through As; empty if they only ask whether it exists
}

// Selects reports whether the entry applies to obj, which must be of its kind.
func (e *Entry) Selects(obj *unstructured.Unstructured) bool {
	return (e.Namespace == "" || e.Namespace == obj.GetNamespace()) &&
		(e.Name == "" || e.Name == obj.GetName()) &&
		matches(e.Selector, obj)
}

func matches(selector labels.Selector, obj *unstructured.Unstructured) bool {
	return selector.Empty() || selector.Matches(labels.Set(obj.GetLabels()))
}
