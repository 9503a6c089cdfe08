package main

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"knockon.dev/knockon/e2e/harness"
)

const (
	editsPerRun  = 3
	firstPods    = 10 // the limit before any edit; each edit adds one
	quotaName    = "shared"
	trialTimeout = time.Hour

	// What the operator spares the server, the floor spares it too.
	fieldValidation = metav1.FieldValidationIgnore
)

var (
	namespaces     = schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}
	resourceQuotas = schema.GroupVersionResource{Version: "v1", Resource: "resourcequotas"}
	limitRanges    = schema.GroupVersionResource{Version: "v1", Resource: "limitranges"}
	secrets        = schema.GroupVersionResource{Version: "v1", Resource: "secrets"}
	configMaps     = schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}
	roleBindings   = schema.GroupVersionResource{Group: "rbac.authorization.k8s.io", Version: "v1", Resource: "rolebindings"}
	definitions    = schema.GroupVersionResource{Group: "knockon.dev", Version: "v1beta1", Resource: "projectdefinitions"}
)

type fields = map[string]any

// object is something to create, with its resource, so that no discovery is timed.
type object struct {
	resource schema.GroupVersionResource
	*unstructured.Unstructured
}

func newObject(resource schema.GroupVersionResource, kind, namespace, name string, body fields) object {
	o := object{resource, &unstructured.Unstructured{Object: body}}
	o.SetGroupVersionKind(resource.GroupVersion().WithKind(kind))
	o.SetNamespace(namespace)
	o.SetName(name)
	return o
}

// create also gives o its UID.
func (o object) create(ctx context.Context, client *harness.Client) error {
	created, err := client.Dynamic.Resource(o.resource).Namespace(o.GetNamespace()).Create(ctx, o.Unstructured, metav1.CreateOptions{FieldValidation: fieldValidation})
	if err == nil {
		o.SetUID(created.GetUID())
	}
	return err
}

func projectName(i int) string { return fmt.Sprintf("project-%05d", i) }

func resourceQuotaSpec() fields {
	return fields{"hard": fields{"pods": fmt.Sprint(firstPods), "requests.cpu": "2", "requests.memory": "4Gi"}}
}

func limitRangeSpec() fields {
	return fields{"limits": []any{fields{"type": "Container", "default": fields{"cpu": "500m"}}}}
}

func sharedQuota() object {
	return newObject(definitions.GroupVersion().WithResource("projectquotas"), "ProjectQuota", "", quotaName,
		fields{"spec": fields{"resourceQuota": resourceQuotaSpec(), "limitRange": limitRangeSpec()}})
}

func definition(name string, quota fields) object {
	return newObject(definitions, "ProjectDefinition", "", name,
		fields{"spec": fields{"admins": []any{"admin-user"}, "members": []any{"member-user"}, "quota": quota}})
}

// children returns what the operator makes of a definition on the shared quota.
func children(project string, definition types.UID) []object {
	binding := func(level, role string) object {
		o := newObject(roleBindings, "RoleBinding", project, project+"-"+level, fields{
			"roleRef":  fields{"apiGroup": roleBindings.Group, "kind": "ClusterRole", "name": role},
			"subjects": []any{fields{"apiGroup": roleBindings.Group, "kind": "User", "name": level + "-user"}},
		})
		o.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: definitions.GroupVersion().String(), Kind: "ProjectDefinition", Name: project, UID: definition}})
		return o
	}
	namespace := newObject(namespaces, "Namespace", "", project, fields{})
	objects := []object{
		namespace,
		newObject(resourceQuotas, "ResourceQuota", project, "default", fields{"spec": resourceQuotaSpec()}),
		newObject(limitRanges, "LimitRange", project, "default", fields{"spec": limitRangeSpec()}),
		binding("admin", "admin"),
		binding("member", "edit"),
	}
	for _, o := range objects {
		o.SetLabels(map[string]string{harness.ProjectLabel: project})
	}
	namespace.SetLabels(map[string]string{harness.ProjectLabel: project, "knockon.dev/quota": quotaName})
	namespace.SetAnnotations(map[string]string{"knockon.dev/managed": fmt.Sprintf(`{"v":1,"project":%q}`, project)})
	return objects
}

// readyStatus is what the operator reports of a definition that it has provisioned.
const readyStatus = `{"status":{"observedGeneration":1,"conditions":[{"type":"Ready","status":"True","reason":"Provisioned",
"message":"The namespace, its limits and its access are in place","observedGeneration":1,"lastTransitionTime":"2026-01-02T03:04:05Z"}]}}`

// inParallel calls do for 0 to n-1.
func inParallel(ctx context.Context, workers, n int, do func(ctx context.Context, i int) error) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	for i := 0; i < n && groupCtx.Err() == nil; i++ {
		group.Go(func() error { return do(groupCtx, i) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}
