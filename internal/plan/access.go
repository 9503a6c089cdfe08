package plan

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"knockon.dev/knockon/controller/project"
	"knockon.dev/knockon/internal/decide"
)

// A Grant is one role that somebody holds in a namespace, by whatever binding.
type Grant struct {
	Subject
	// Role is a ClusterRole's name, or "Role/NAME".
	Role string `json:"role"`
	// Namespace is set for another than the project's, where its Group is bound too.
	Namespace string `json:"namespace,omitempty"`
}

// A Subject is a User or a Group. A ServiceAccount is the User that it logs in as.
type Subject struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

func (c comparison) access() (gains, loses []Grant) {
	namespaces := sets.New(c.project)
	for id := range c.planned.written {
		if id.GroupKind == project.GroupKind.GroupKind() {
			namespaces = namespaces.Union(c.now.boundIn[id.Key.Name])
		}
	}
	now, anyway, planned := c.grants(c.now, namespaces), c.grants(c.anyway, namespaces), c.grants(c.planned, namespaces)
	return sortedGrants(planned.Difference(now.Union(anyway))), sortedGrants(now.Intersection(anyway).Difference(planned))
}

func (c comparison) grants(w world, namespaces sets.Set[string]) sets.Set[Grant] {
	grants := sets.New[Grant]()
	for namespace := range namespaces {
		for _, binding := range w.list(roleBindingKind, namespace) {
			grant := Grant{Role: roleOf(binding)}
			if namespace != c.project {
				grant.Namespace = namespace
			}
			for _, bound := range subjectsOf(binding) {
				for _, grant.Subject = range c.holders(w, bound) {
					grants.Insert(grant)
				}
			}
		}
	}
	return grants
}

// holders returns who has access through a subject. The project's own Group
// is only a way to list users, so it is no holder itself.
func (c comparison) holders(w world, bound Subject) []Subject {
	if bound.Kind != "Group" {
		return []Subject{bound}
	}
	id := decide.ID{GroupKind: project.GroupKind.GroupKind(), Key: types.NamespacedName{Name: bound.Name}}
	var holders []Subject
	if group := w.get(id); group != nil {
		users, _, _ := unstructured.NestedStringSlice(group.Object, "users")
		for _, user := range users {
			holders = append(holders, Subject{Kind: "User", Name: user})
		}
	}
	ours := slices.ContainsFunc([]world{c.now, c.anyway, c.planned}, func(w world) bool {
		return w.get(id) != nil && project.NameOf(w.get(id)) == c.project
	})
	if !ours {
		holders = append(holders, bound)
	}
	return holders
}

func roleOf(binding *unstructured.Unstructured) string {
	name, _, _ := unstructured.NestedString(binding.Object, "roleRef", "name")
	if kind, _, _ := unstructured.NestedString(binding.Object, "roleRef", "kind"); kind == "Role" {
		return "Role/" + name
	}
	return name
}

func subjectsOf(binding *unstructured.Unstructured) []Subject {
	items, _ := binding.Object["subjects"].([]any)
	subjects := make([]Subject, len(items))
	for i, item := range items {
		kind, _ := asMap(item)["kind"].(string)
		name, _ := asMap(item)["name"].(string)
		if namespace, _ := asMap(item)["namespace"].(string); kind == "ServiceAccount" {
			kind, name = "User", "system:serviceaccount:"+cmp.Or(namespace, binding.GetNamespace())+":"+name
		}
		subjects[i] = Subject{Kind: kind, Name: name}
	}
	return subjects
}

func sortedGrants(grants sets.Set[Grant]) []Grant {
	return slices.SortedFunc(maps.Keys(grants), func(a, b Grant) int {
		return slices.Compare([]string{a.Namespace, a.Role, a.Kind, a.Name}, []string{b.Namespace, b.Role, b.Kind, b.Name})
	})
}
