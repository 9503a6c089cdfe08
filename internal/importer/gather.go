package importer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/pager"
)

var (
	core    = schema.GroupVersion{Version: "v1"}
	rbac    = schema.GroupVersion{Group: "rbac.authorization.k8s.io", Version: "v1"}
	users   = schema.GroupVersion{Group: "user.openshift.io", Version: "v1"}
	knockon = schema.GroupVersion{Group: "knockon.dev", Version: "v1beta1"}
)

// cluster is what an import has read. Every list is sorted by name.
type cluster struct {
	namespaces []object // those chosen

	// By namespace.
	resourceQuotas map[string][]resourceQuota
	limitRanges    map[string][]limitRange
	roleBindings   map[string][]binding

	projectQuotas []projectQuota
	definitions   map[string]projectDefinition

	hasGroups     bool // the cluster serves OpenShift's Groups
	groupsError   error
	groups        map[string]group
	groupBindings map[string][]binding // by the name of a group among their subjects
}

// gather lists each kind once, so its cost does not grow with the namespaces chosen.
func gather(ctx context.Context, client dynamic.Interface, opts Options) (*cluster, error) {
	r := reader{ctx, client}
	c := &cluster{}
	var err error
	if c.namespaces, err = r.namespaces(opts); err != nil {
		return nil, err
	}
	if c.resourceQuotas, err = byNamespace(list[resourceQuota](r, core.WithResource("resourcequotas"), "")); err != nil {
		return nil, err
	}
	if c.limitRanges, err = byNamespace(list[limitRange](r, core.WithResource("limitranges"), "")); err != nil {
		return nil, err
	}
	bindings, err := list[binding](r, rbac.WithResource("rolebindings"), "")
	if c.roleBindings, err = byNamespace(bindings, err); err != nil {
		return nil, err
	}

	// Importing before Knockon is installed is fine.
	if c.projectQuotas, err = list[projectQuota](r, knockon.WithResource("projectquotas"), ""); err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	if c.definitions, err = byName(list[projectDefinition](r, knockon.WithResource("projectdefinitions"), "")); err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	return c, c.gatherGroups(r, bindings)
}

func (c *cluster) gatherGroups(r reader, roleBindings []binding) error {
	var err error
	c.groups, err = byName(list[group](r, users.WithResource("groups"), ""))
	switch {
	case apierrors.IsNotFound(err):
		return nil
	case apierrors.IsForbidden(err): // also the answer of a cluster that has none
		c.groupsError = err
		return nil
	case err != nil:
		return err
	}

	clusterBindings, err := list[binding](r, rbac.WithResource("clusterrolebindings"), "")
	if err != nil {
		return err
	}
	c.hasGroups, c.groupBindings = true, map[string][]binding{}
	for _, b := range slices.Concat(roleBindings, clusterBindings) {
		for _, subject := range b.Subjects {
			if subject.Kind == "Group" {
				c.groupBindings[subject.Name] = append(c.groupBindings[subject.Name], b)
			}
		}
	}
	return nil
}

type reader struct {
	ctx    context.Context
	client dynamic.Interface
}

func (r reader) namespaces(opts Options) ([]object, error) {
	if (len(opts.Namespaces) == 0) == (opts.Selector == "") {
		return nil, errors.New("choose namespaces either by name or by selector")
	}
	if _, err := labels.Parse(opts.Selector); err != nil {
		return nil, fmt.Errorf("selector %q: %w", opts.Selector, err)
	}
	found, err := list[object](r, core.WithResource("namespaces"), opts.Selector)
	if err != nil {
		return nil, err
	}
	if opts.Selector != "" {
		if len(found) == 0 {
			return nil, fmt.Errorf("no namespace matches the selector %q", opts.Selector)
		}
		return found, nil
	}

	existing, _ := byName(found, nil)
	var chosen []object
	var missing []string
	for _, name := range slices.Compact(slices.Sorted(slices.Values(opts.Namespaces))) {
		if ns, ok := existing[name]; ok {
			chosen = append(chosen, ns)
		} else {
			missing = append(missing, fmt.Sprintf("%q", name))
		}
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("namespace not found: %s", strings.Join(missing, ", "))
	}
	return chosen, nil
}

type named interface{ meta() object }

func (o object) meta() object { return o }

func list[T named](r reader, resource schema.GroupVersionResource, selector string) ([]T, error) {
	pages := pager.New(func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
		return r.client.Resource(resource).List(ctx, opts)
	})
	var items []T
	err := pages.EachListItem(r.ctx, metav1.ListOptions{LabelSelector: selector}, func(raw runtime.Object) error {
		if resource.Resource != "namespaces" { // only theirs are read
			raw.(metav1.Object).SetManagedFields(nil)
		}
		data, err := json.Marshal(raw)
		if err != nil {
			return err
		}
		var item T
		if err := json.Unmarshal(data, &item); err != nil {
			return fmt.Errorf("%s: %w", raw.(metav1.Object).GetName(), err)
		}
		items = append(items, item)
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", resource.GroupResource(), err)
	}
	slices.SortStableFunc(items, func(a, b T) int { return strings.Compare(a.meta().Name, b.meta().Name) })
	return items, nil
}

func byNamespace[T named](items []T, err error) (map[string][]T, error) {
	index := map[string][]T{}
	for _, item := range items {
		namespace := item.meta().Namespace
		index[namespace] = append(index[namespace], item)
	}
	return index, err
}

func byName[T named](items []T, err error) (map[string]T, error) {
	index := map[string]T{}
	for _, item := range items {
		index[item.meta().Name] = item
	}
	return index, err
}
