package templates

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	apischema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/internal/wellknown"
	"knockon.dev/knockon/schema"
)

// fewLookups is how many unwatched places are listed one by one. An owner's author can
// edit its record of kinds, so beyond that the cost must not grow with the record.
const fewLookups = 4

// A place is where an owner may have children: one kind, in one namespace or wherever the owner may.
type place struct {
	kind      schema.KindRef
	namespace string
	// watch is nil if the place has left the templates, or the server has dropped their version.
	watch *watch.Watch
}

// String returns the place as the record of kinds spells it.
func (p place) String() string {
	return strings.TrimSuffix(p.kind.GroupKind().String()+"@"+p.namespace, "@")
}

// places returns where to look for children of the kinds that pick accepts, the watched places first.
func (r *Rendering) places(pick func(apischema.GroupKind) bool) ([]place, error) {
	var watched, unwatched []place
	for item := range r.recordedKinds().Union(r.watchedKinds()) {
		name, namespace, _ := strings.Cut(item, "@")
		kind, err := schema.ParseKind(name)
		if err != nil || !pick(kind.GroupKind()) {
			continue // what is no kind was not written by us, and dropping it is the repair
		}
		if at := r.placeOf(kind, namespace); at.watch != nil {
			watched = append(watched, at)
		} else {
			unwatched = append(unwatched, at)
		}
	}
	if len(unwatched) > fewLookups {
		served, err := r.reader.ServedKinds()
		if err != nil {
			return nil, fmt.Errorf("looking for the kinds in the annotation %s: %w", r.recordKey(), err)
		}
		unwatched = slices.DeleteFunc(unwatched, func(at place) bool { return !served(at.kind.GroupKind()) })
	}
	if len(unwatched) > 4*fewLookups {
		for i := range unwatched {
			unwatched[i].namespace = "" // one list for each kind
		}
	}
	return append(distinct(watched), distinct(unwatched)...), nil
}

func distinct(places []place) []place {
	slices.SortFunc(places, func(a, b place) int { return cmp.Compare(a.String(), b.String()) })
	return slices.CompactFunc(places, func(a, b place) bool { return a.String() == b.String() })
}

func (r *Rendering) placeOf(kind schema.KindRef, namespace string) place {
	if kind.Version = ""; r.owner.Home != "" {
		namespace = ""
	}
	for _, w := range r.set.children {
		_, err := w.Resource()
		switch declared := w.Spec().Kind; {
		case !declared.SameKind(kind) || watch.StateOf(err) == watch.Absent:
		case r.seesAll(w):
			return place{kind: declared, watch: w}
		case slices.Contains(w.Spec().Namespaces, namespace):
			return place{kind: declared, namespace: namespace, watch: w}
		}
	}
	return place{kind: kind, namespace: namespace}
}

// watchedKinds are searched whether recorded or not, for `kubectl replace` wipes
// the record in the same write that changes the spec.
func (r *Rendering) watchedKinds() sets.Set[string] {
	kinds := sets.New[string]()
	for _, w := range r.set.children {
		resource, err := w.Resource()
		if err != nil {
			continue
		}
		if r.seesAll(w) {
			kinds.Insert(resource.String())
		}
		for _, namespace := range w.Spec().Namespaces {
			kinds.Insert(r.recordItem(w, resource.String(), namespace))
		}
	}
	return kinds
}

// marks tell whose child an object is. No edit of them calls for a deletion.
var marks = []schema.Path{schema.NewPath("metadata")}

// childrenIn returns the objects in a place that bear the owner's labels, and the watch to write them through.
func (r *Rendering) childrenIn(at place, fields ...schema.Path) (*watch.Watch, []*unstructured.Unstructured, error) {
	engine, namespace := r.set.engine, cmp.Or(r.owner.Home, at.namespace)
	ours := childrenOf(engine.Name, r.owner.ID)
	w := at.watch
	if w == nil {
		spec := watch.Spec{Kind: at.kind, Namespaces: engine.Namespaces, Labels: ours.String(), Manager: engine.Name, Verbs: []string{"delete"}}
		if namespace != "" {
			spec.Namespaces = []string{namespace}
		}
		w = r.reader.ListOnce(spec)
	}
	found, err := r.reader.List(w, namespace, ours, decide.Use{Purpose: decide.Child, Fields: append(fields, controller.Existence), Unfollowed: marks})
	if watch.StateOf(err) == watch.Absent {
		return w, nil, nil // its objects went with it
	}
	return w, found, err
}

func childrenOf(install, ownerID string) labels.Selector {
	return labels.SelectorFromValidatedSet(labels.Set{wellknown.InstallLabel: install, wellknown.OwnerLabel: ownerID})
}
