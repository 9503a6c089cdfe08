package importer

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic/fake"
	clienttesting "k8s.io/client-go/testing"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"
)

// A small model of a cluster and of the operator, which shares no code with the import.

// item is an object of any of the kinds involved.
type item struct {
	APIVersion        string `json:"apiVersion"`
	Kind              string `json:"kind"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              itemSpec         `json:"spec"`
	RoleRef           rbacv1.RoleRef   `json:"roleRef"`
	Subjects          []rbacv1.Subject `json:"subjects"`
	Users             []string         `json:"users"`
}

type itemSpec struct {
	corev1.ResourceQuotaSpec
	corev1.LimitRangeSpec
	modelLimits
	modelLevels
	Description, Requester string
	Groups                 modelLevels
	Replaces               []struct{ Kind, Name string }
	Quota                  struct {
		QuotaName       string
		QuotaDefinition modelLimits
	}
}

type modelLimits struct {
	ResourceQuota *corev1.ResourceQuotaSpec
	LimitRange    *corev1.LimitRangeSpec
}

type modelLevels struct{ Admins, Members, Readers []string }

func (l modelLevels) at(level string) []string {
	return map[string][]string{"admin": l.Admins, "member": l.Members, "reader": l.Readers}[level]
}

type world struct {
	items     []item
	openshift bool
}

var apiVersions = map[string]schema.GroupVersion{
	"Namespace": core, "ResourceQuota": core, "LimitRange": core, "RoleBinding": rbac, "ClusterRoleBinding": rbac,
	"Group": users, "ProjectQuota": knockon, "ProjectDefinition": knockon,
}

func (w *world) client(t rapid.TB) *fake.FakeDynamicClient {
	listKinds := map[schema.GroupVersionResource]string{}
	for kind, version := range apiVersions {
		listKinds[version.WithResource(strings.ToLower(kind)+"s")] = kind + "List"
	}
	var objects []runtime.Object
	for _, it := range w.items {
		it.APIVersion = apiVersions[it.Kind].String()
		object := &unstructured.Unstructured{}
		data, err := json.Marshal(it)
		if err == nil {
			err = object.UnmarshalJSON(data)
		}
		if err != nil {
			t.Fatal(err)
		}
		objects = append(objects, object)
	}
	client := fake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), listKinds, objects...)
	if !w.openshift {
		failList(client, "groups", apierrors.NewNotFound(schema.GroupResource{}, ""))
	}
	return client
}

func failList(client *fake.FakeDynamicClient, resource string, err error) {
	client.PrependReactor("list", resource, func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, err })
}

// run imports every namespace, unless the options choose.
func (w *world) run(t rapid.TB, opts Options) (stdout, stderr string, err error) {
	if opts.Namespaces == nil && opts.Selector == "" {
		opts.Selector = "!no-such-label"
	}
	client := w.client(t)
	var out, log strings.Builder
	err = Run(context.Background(), client, opts, &out, &log)
	for _, action := range client.Actions() {
		if action.GetVerb() != "list" {
			t.Fatalf("the import made the request %v", action)
		}
	}
	return out.String(), log.String(), err
}

func parseItems(t rapid.TB, stream string) []item {
	t.Helper()
	var items []item
	for document := range strings.SplitSeq(stream, "\n---\n") {
		var it item
		data, err := yaml.YAMLToJSON([]byte(document))
		if err == nil {
			err = json.Unmarshal(data, &it)
		}
		if err != nil {
			t.Fatalf("%v in:\n%s", err, document)
		}
		if it.Kind != "" {
			items = append(items, it)
		}
	}
	return items
}

func newItem(kind, namespace, name string) item {
	return item{Kind: kind, ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
}

func (w *world) find(kind, namespace, name string) (item, bool) {
	for _, it := range w.items {
		if it.Kind == kind && it.Namespace == namespace && it.Name == name {
			return it, true
		}
	}
	return item{}, false
}

func (w *world) remove(kind, namespace, name string) {
	w.items = slices.DeleteFunc(slices.Clone(w.items), func(it item) bool {
		return it.Kind == kind && it.Namespace == namespace && it.Name == name
	})
}

// set makes the world hold exactly this item under its name, or none.
func (w *world) set(it item, wanted bool) {
	w.remove(it.Kind, it.Namespace, it.Name)
	if wanted {
		w.items = append(w.items, it)
	}
}

// operate does to the world what the operator does for one definition.
func (w *world) operate(t rapid.TB, definition item, roles map[string]string) {
	ns, spec := definition.Name, definition.Spec
	limits := spec.Quota.QuotaDefinition
	if name := spec.Quota.QuotaName; name != "" {
		quota, ok := w.find("ProjectQuota", "", name)
		if !ok {
			t.Fatalf("%s names the missing quota %s", ns, name)
		}
		limits = quota.Spec.modelLimits
	}
	quota, limitRange := newItem("ResourceQuota", ns, "default"), newItem("LimitRange", ns, "default")
	if limits.ResourceQuota != nil {
		quota.Spec.ResourceQuotaSpec = *limits.ResourceQuota
	}
	if limits.LimitRange != nil {
		limitRange.Spec.LimitRangeSpec = *limits.LimitRange
	}
	w.set(quota, limits.ResourceQuota != nil)
	w.set(limitRange, limits.LimitRange != nil)

	for level, role := range roles {
		b := newItem("RoleBinding", ns, ns+"-"+level)
		b.RoleRef = rbacv1.RoleRef{Kind: "ClusterRole", Name: role}
		direct, groups := spec.at(level), spec.Groups.at(level)
		if old, exists := w.find("Group", "", b.Name); w.openshift && (!exists || old.Labels["knockon.dev/project"] == ns) {
			g := newItem("Group", "", b.Name)
			refused := func(user string) bool { return strings.ContainsAny(user, ":/%") }
			g.Users = slices.DeleteFunc(slices.Clone(direct), refused)
			direct = slices.DeleteFunc(slices.Clone(direct), func(user string) bool { return !refused(user) })
			w.set(g, len(g.Users) > 0)
			if len(g.Users) > 0 {
				groups = append(groups, g.Name)
			}
		}
		for _, name := range direct {
			b.Subjects = append(b.Subjects, rbacv1.Subject{Kind: "User", Name: name})
		}
		for _, name := range groups {
			b.Subjects = append(b.Subjects, rbacv1.Subject{Kind: "Group", Name: name})
		}
		w.set(b, len(b.Subjects) > 0)
	}
	for _, old := range spec.Replaces {
		w.remove(old.Kind, ns, old.Name)
	}
}

// inForce lists who has which role where, and every limit that binds.
func (w *world) inForce() map[string]int64 {
	facts := map[string]int64{}
	for _, it := range w.items {
		for _, who := range w.holders(it) {
			facts[fmt.Sprintf("%s: %s has %s %s", it.Namespace, who, it.RoleRef.Kind, it.RoleRef.Name)] = 1
		}
		for resource, limit := range it.Spec.Hard {
			key := fmt.Sprintf("%s: %s of %v", it.Namespace, resource, slices.Sorted(slices.Values(it.Spec.Scopes)))
			if it.Spec.ScopeSelector != nil {
				key += it.Spec.ScopeSelector.String()
			}
			if lowest, ok := facts[key]; !ok || limit.MilliValue() < lowest {
				facts[key] = limit.MilliValue()
			}
		}
		for _, entry := range it.Spec.Limits {
			for part, list := range map[string]corev1.ResourceList{
				"min": entry.Min, "max": entry.Max, "default": entry.Default, "request": entry.DefaultRequest, "ratio": entry.MaxLimitRequestRatio,
			} {
				for resource, limit := range list {
					facts[fmt.Sprintf("%s: %s %s %s %d", it.Namespace, entry.Type, part, resource, limit.MilliValue())] = 1
				}
			}
		}
	}
	return facts
}

func (w *world) holders(b item) (who []string) {
	for _, s := range b.Subjects {
		switch {
		case s.Kind == "ServiceAccount" && s.Namespace == "":
			who = append(who, "system:serviceaccount:"+b.Namespace+":"+s.Name)
		case s.Kind == "ServiceAccount":
			who = append(who, "system:serviceaccount:"+s.Namespace+":"+s.Name)
		case s.Kind == "User":
			who = append(who, s.Name)
		default:
			g, _ := w.find("Group", "", s.Name)
			who = append(who, slices.DeleteFunc(slices.Clone(g.Users), func(user string) bool { return strings.HasPrefix(user, "system:") })...)
			// An identity provider may fill any group, but is taken not to use the operator's names.
			if !w.openshift || !strings.Contains(s.Name, "-") {
				who = append(who, "group "+s.Name)
			}
		}
	}
	return who
}
