package project

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	apischema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/internal/wellknown"
	"knockon.dev/knockon/schema"
)

// A deleted definition's access is removed here, as the garbage collector can take
// most of a minute to notice a new CRD, and OpenShift's ignores Groups.

var crds = apischema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

func (r *reconciler) cleanup() *controller.Cleanup {
	return &controller.Cleanup{
		Children: slices.DeleteFunc([]*watch.Watch{r.roleBindings, r.groups}, func(w *watch.Watch) bool { return w == nil }),
		OwnerOf: func(child *unstructured.Unstructured) (types.NamespacedName, bool) {
			if owner := r.definitionOf(child); owner != nil {
				return types.NamespacedName{Name: owner.Name}, true
			}
			return types.NamespacedName{}, false
		},
		Decide: r.cleanUpAfter,
	}
}

// definitionOf returns the owner reference by which a binding or Group of ours goes with its definition, or nil.
func (r *reconciler) definitionOf(child *unstructured.Unstructured) *metav1.OwnerReference {
	if child == nil || labelOf(child, wellknown.ProjectLabel) == "" {
		return nil
	}
	served, _ := r.definitions.Resource() // its real name, where the flag gave a short one
	for _, owner := range child.GetOwnerReferences() {
		kind, _ := schema.KindOf(owner.APIVersion, owner.Kind)
		if owner.Name == labelOf(child, wellknown.ProjectLabel) && (r.engine.Definition.SameKind(kind) || kind.GroupKind() == served.GVK().GroupKind()) {
			return &owner
		}
	}
	return nil
}

// access is the bindings and Groups that go with one definition.
type access struct{ bindings, groups []*unstructured.Unstructured }

// accessOf leaves out what cannot be seen. A watch that returns brings another try.
func (r *reconciler) accessOf(reader *decide.Reader, project string) access {
	var a access
	isOthers := func(child *unstructured.Unstructured) bool {
		return r.definitionOf(child) == nil || labelOf(child, wellknown.ProjectLabel) != project
	}
	a.bindings, _ = reader.List(r.roleBindings, project, nil, asChild)
	for _, level := range Levels {
		if r.groups != nil {
			group, _ := reader.Get(r.groups, "", accessName(project, level), asChild)
			a.groups = append(a.groups, group)
		}
	}
	return access{bindings: slices.DeleteFunc(a.bindings, isOthers), groups: slices.DeleteFunc(a.groups, isOthers)}
}

func (r *reconciler) cleanUpAfter(reader *decide.Reader, key types.NamespacedName) *decide.Decision {
	left := r.accessOf(reader, key.Name)
	all := slices.Concat(left.bindings, left.groups)
	if len(all) == 0 || key.Namespace != "" {
		return &decide.Decision{}
	}
	owner := r.definitionOf(all[0])
	gone, err := r.isGone(reader, owner)
	d := decide.Failing(err)
	if gone {
		r.removeAccess(d, reader, key.Name, left)
	}
	d.Report = &decide.Report{EventsOnly: true, Object: &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": owner.APIVersion, "kind": owner.Kind, "metadata": map[string]any{"name": owner.Name, "uid": string(owner.UID)},
	}}}
	return d
}

// isGone asks the server, as a cache that lags must cost nobody their access. A new definition of the name takes it over.
func (r *reconciler) isGone(reader *decide.Reader, owner *metav1.OwnerReference) (bool, error) {
	live, err := reader.Live(r.definitions, "", owner.Name)
	if watch.StateOf(err) != watch.Absent {
		return live == nil && err == nil, err
	}
	// A CRD that serves no version still has its objects, so only its own absence counts.
	crd, known := r.definitions.LastResource()
	if r.engine.Definition.SameKind(DefinitionKind) {
		crd, known = schema.Resource{Group: DefinitionKind.Group, Plural: "projectdefinitions"}, true
	}
	if !known {
		return false, nil
	}
	gone, err := reader.Lacks(crds, crd.GVR().GroupResource().String())
	if err != nil {
		return false, fmt.Errorf("checking that the CRD of %s is gone: %w", owner.Kind, err)
	}
	return gone, nil
}

// removeAccess writes only to the very states that it was given, so it loses to an orphaning that the cache has not shown yet.
func (r *reconciler) removeAccess(d *decide.Decision, reader *decide.Reader, project string, left access) {
	for _, binding := range left.bindings {
		removeGrant(d, r.roleBindings, binding, "subjects")
	}
	for _, group := range left.groups {
		// A collector that ignores Groups does not orphan them either, so the binding of the same name tells.
		switch binding, err := reader.Live(r.roleBindings, project, group.GetName()); {
		case err != nil:
			d.Fail(err)
		case binding != nil && labelOf(binding, wellknown.ProjectLabel) == project && r.definitionOf(binding) == nil:
			uid := r.definitionOf(group).UID
			d.Add(decide.Patch{Watch: r.groups, Live: group, Patch: withoutOwners(group, func(o metav1.OwnerReference) bool { return o.UID == uid })})
		default:
			removeGrant(d, r.groups, group, "users")
		}
	}
}

// removeGrant deletes a binding or Group. One that a finalizer will hold grants until its members are gone too.
func removeGrant(d *decide.Decision, w *watch.Watch, obj *unstructured.Unstructured, members string) {
	if held, _ := obj.Object[members].([]any); len(obj.GetFinalizers()) > 0 && len(held) > 0 {
		d.Add(decide.Patch{Watch: w, Live: obj, Patch: map[string]any{members: []any{}}})
	}
	d.Add(decide.Delete{Watch: w, Live: obj, IfUnchanged: true})
}
