package decide

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/mapping"
	"knockon.dev/knockon/schema"
)

// A Purpose says why an object is read.
type Purpose string

const (
	// Input is an object that the result is computed from.
	Input Purpose = "input"
	// Child is an object that the reconciler writes, or the place for one.
	Child Purpose = "child"
	// Source is an object whose change brings a touch or a restart.
	Source Purpose = "source"
	// Bookkeeping is a read that no user asked for: the object itself, the digest key, a search by name.
	Bookkeeping Purpose = "bookkeeping"
)

// A Use declares a read. The objects come back with the declared fields and their identity,
// and nothing else, so a decision cannot rest on a field whose change would not wake it.
type Use struct {
	Purpose Purpose
	// Fields are followed: a change to one brings another pass. None means the whole object.
	Fields []schema.Path
	// Unfollowed are visible too, though a change to one wakes nobody.
	Unfollowed []schema.Path
}

// Following declares a read of some fields, or of all if none is given.
func (p Purpose) Following(fields ...schema.Path) Use { return Use{Purpose: p, Fields: fields} }

// A Read is one read, as `why` shows it.
type Read struct {
	mapping.Dependency
	Purpose Purpose
}

// A Reader is all that a decision knows of the cluster. What it reads from a cache is what wakes the reconciler.
type Reader struct {
	// Reads lists the reads so far, if Record is set.
	Reads  []Read
	Record bool
	// Unrestricted hands out whole objects, for callers that predate Use.
	Unrestricted bool

	ctx     context.Context //nolint:containedctx // A Reader lasts for one pass, and hides the context from the decision.
	tracker *mapping.Reader
	watches *watch.Set
	whole   map[*unstructured.Unstructured]*unstructured.Unstructured // by view
}

// NewReader returns the Reader for one pass.
func NewReader(ctx context.Context, tracker *mapping.Reader, watches *watch.Set) *Reader {
	return &Reader{ctx: ctx, tracker: tracker, watches: watches}
}

// Get returns the named object, or nil if it is absent. An error means that it is unknown.
func (r *Reader) Get(store mapping.Store, namespace, name string, use Use) (*unstructured.Unstructured, error) {
	if r.Record && name != "" {
		r.Reads = append(r.Reads, Read{mapping.Dependency{Kind: store.Kind(), Namespace: namespace, Name: name, Fields: use.Fields}, use.Purpose})
	}
	obj, err := r.tracker.Get(r.ctx, store, namespace, name, use.Fields...)
	return r.view(obj, use), err
}

var labelsPath = schema.NewPath("metadata", "labels")

// List returns the objects that selector matches, or all if it is nil. With a selector, their labels are visible.
func (r *Reader) List(store mapping.Store, namespace string, selector labels.Selector, use Use) ([]*unstructured.Unstructured, error) {
	if r.Record {
		r.Reads = append(r.Reads, Read{mapping.Dependency{Kind: store.Kind(), Namespace: namespace, Selector: selector, Fields: use.Fields}, use.Purpose})
	}
	found, err := r.tracker.List(r.ctx, store, namespace, selector, use.Fields...)
	if selector != nil && !selector.Empty() {
		use.Unfollowed = append(slices.Clip(use.Unfollowed), labelsPath)
	}
	for i, obj := range found {
		found[i] = r.view(obj, use)
	}
	return found, err
}

// Demand returns a watch for a kind that no reconciler declared, and opens it if need be.
// Reads of it are unknown until it syncs, which wakes whoever made them.
func (r *Reader) Demand(spec watch.Spec) *watch.Watch { return r.watches.Demand(r.ctx, spec) }

// Resource returns how w's kind is served. If it is unavailable, its return wakes the reconciler.
func (r *Reader) Resource(w *watch.Watch, purpose Purpose) (schema.Resource, error) {
	if resource, err := w.Resource(); err == nil {
		return resource, nil
	}
	if _, err := r.List(w, "", labels.Nothing(), purpose.Following()); err != nil {
		return schema.Resource{}, err
	}
	return w.Resource()
}

// A Revision is equal for two reads of one state of one object.
type Revision struct{ whole *unstructured.Unstructured }

// Revision identifies the state that was read, for a memo of what is computed from it.
func (r *Reader) Revision(view *unstructured.Unstructured) Revision { return Revision{r.wholeOf(view)} }

var identity = []schema.Path{
	schema.NewPath("apiVersion"), schema.NewPath("kind"), schema.NewPath("metadata", "name"),
	schema.NewPath("metadata", "namespace"), schema.NewPath("metadata", "uid"), schema.NewPath("metadata", "resourceVersion"),
}

func (r *Reader) view(obj *unstructured.Unstructured, use Use) *unstructured.Unstructured {
	if obj == nil || len(use.Fields) == 0 || r.Unrestricted {
		return obj
	}
	view := &unstructured.Unstructured{Object: map[string]any{}}
	for _, paths := range [][]schema.Path{identity, use.Fields, use.Unfollowed} {
		for _, path := range paths {
			path.Share(obj.Object, view.Object)
		}
	}
	if r.whole == nil {
		r.whole = map[*unstructured.Unstructured]*unstructured.Unstructured{}
	}
	r.whole[view] = obj
	return view
}

func (r *Reader) wholeOf(view *unstructured.Unstructured) *unstructured.Unstructured {
	return cmp.Or(r.whole[view], view)
}
