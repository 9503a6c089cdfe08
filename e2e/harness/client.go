package harness

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"sigs.k8s.io/yaml"
)

const fieldManager = "e2e"

// Client reads and writes objects of any kind as one user, with no rate limit.
type Client struct {
	Kubeconfig string // a file with the same server and credentials
	Config     *rest.Config
	Dynamic    dynamic.Interface

	discovery *discovery.DiscoveryClient
	mapper    *restmapper.DeferredDiscoveryRESTMapper
}

func newClient(kubeconfig string) (*Client, error) {
	config, err := loadKubeconfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	config.WarningHandler = rest.NoWarnings{}
	c := &Client{Kubeconfig: kubeconfig, Config: config}
	if c.Dynamic, err = dynamic.NewForConfig(config); err != nil {
		return nil, err
	}
	if c.discovery, err = discovery.NewDiscoveryClientForConfig(config); err != nil {
		return nil, err
	}
	c.mapper = restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(c.discovery))
	return c, nil
}

// Version returns the server's version, such as "v1.34.3".
func (c *Client) Version() (string, error) {
	info, err := c.discovery.ServerVersion()
	if err != nil {
		return "", err
	}
	return info.GitVersion, nil
}

// Get returns one object.
func (c *Client) Get(ctx context.Context, kind, key string) (Object, error) {
	namespace, name := splitKey(key)
	return c.one(kind, namespace, func(r dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		return r.Get(ctx, name, metav1.GetOptions{})
	})
}

// List returns the objects in a namespace, or in all if it is empty, that match every label selector.
func (c *Client) List(ctx context.Context, kind, namespace string, selectors ...string) ([]Object, error) {
	return c.list(ctx, kind, namespace, metav1.ListOptions{LabelSelector: strings.Join(selectors, ",")})
}

func (c *Client) list(ctx context.Context, kind, namespace string, opts metav1.ListOptions) ([]Object, error) {
	var objects []Object
	err := c.with(kind, namespace, func(r dynamic.ResourceInterface) error {
		list, err := r.List(ctx, opts)
		if err != nil {
			return err
		}
		for i := range list.Items {
			objects = append(objects, Object{&list.Items[i]})
		}
		return nil
	})
	return objects, err
}

// Apply applies each object of a YAML stream, as [Client.ApplyObject] does.
func (c *Client) Apply(ctx context.Context, text string) error {
	objects, err := Parse(text)
	if err != nil {
		return err
	}
	for _, object := range objects {
		if _, err := c.ApplyObject(ctx, object); err != nil {
			return err
		}
	}
	return nil
}

// ApplyObject forces a server-side apply, so fields that the last apply set and this one
// omits are removed. For a CRD it waits until the server offers exactly its served versions.
func (c *Client) ApplyObject(ctx context.Context, object Object) (Object, error) {
	data, err := object.MarshalJSON()
	if err != nil {
		return Object{}, err
	}
	opts := metav1.PatchOptions{FieldManager: fieldManager, Force: new(true), FieldValidation: metav1.FieldValidationStrict}
	applied, err := c.one(object.kind(), object.GetNamespace(), func(r dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		return r.Patch(ctx, object.GetName(), types.ApplyPatchType, data, opts)
	})
	if err != nil {
		return Object{}, fmt.Errorf("apply %s %s: %w", object.GetKind(), object.Key(), err)
	}
	return applied, c.awaitIfCRD(ctx, applied)
}

// Create creates an object, and fails if it exists.
func (c *Client) Create(ctx context.Context, object Object) (Object, error) {
	created, err := c.one(object.kind(), object.GetNamespace(), func(r dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		return r.Create(ctx, object.Unstructured, metav1.CreateOptions{FieldManager: fieldManager})
	})
	if err != nil {
		return Object{}, fmt.Errorf("create %s %s: %w", object.GetKind(), object.Key(), err)
	}
	return created, c.awaitIfCRD(ctx, created)
}

// CreateNamespace makes sure that a namespace exists.
func (c *Client) CreateNamespace(ctx context.Context, name string) error {
	return c.Apply(ctx, namespaceYAML(name))
}

func namespaceYAML(name string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %q}}", name)
}

// Patch sends a merge patch, written in YAML or JSON, in which null removes a key. A list
// of operations is sent as a JSON patch.
func (c *Client) Patch(ctx context.Context, kind, key, patch string, subresource ...string) (Object, error) {
	data, err := yaml.YAMLToJSON([]byte(dedent(patch)))
	if err != nil {
		return Object{}, fmt.Errorf("patch for %s %s: %w", kind, key, err)
	}
	patchType := types.MergePatchType
	if data[0] == '[' {
		patchType = types.JSONPatchType
	}
	namespace, name := splitKey(key)
	patched, err := c.one(kind, namespace, func(r dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		return r.Patch(ctx, name, patchType, data, metav1.PatchOptions{FieldManager: fieldManager}, subresource...)
	})
	if err != nil {
		return Object{}, err
	}
	return patched, c.awaitIfCRD(ctx, patched)
}

// Delete deletes an object, and in the background what it owns. It does not wait.
func (c *Client) Delete(ctx context.Context, kind, key string) error {
	namespace, name := splitKey(key)
	return c.with(kind, namespace, func(r dynamic.ResourceInterface) error {
		return r.Delete(ctx, name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
	})
}

// WaitGone waits until an object, or its whole kind, no longer exists.
func (c *Client) WaitGone(ctx context.Context, kind, key string) error {
	return Poll(ctx, DefaultTimeout, func() error {
		object, err := c.Get(ctx, kind, key)
		if err != nil {
			return ignoreNotFound(err)
		}
		return fmt.Errorf("%s %s still exists:\n%s", kind, key, object)
	})
}

// Event is a Kubernetes Event. Count is at least 1.
type Event struct {
	Type, Reason, Message string
	Count                 int64
}

// Events returns the Events about an existing object, oldest first.
func (c *Client) Events(ctx context.Context, kind, key string) ([]Event, error) {
	about, err := c.Get(ctx, kind, key)
	if err != nil {
		return nil, err
	}
	objects, err := c.list(ctx, "Event.v1.", about.GetNamespace(), metav1.ListOptions{
		FieldSelector: "involvedObject.kind=" + about.GetKind() + ",involvedObject.name=" + about.GetName(),
	})
	var events []Event
	for _, o := range objects {
		count, _, _ := unstructured.NestedInt64(o.Object, "count")
		events = append(events, Event{Type: o.Field("type"), Reason: o.Field("reason"), Message: o.Field("message"), Count: max(count, 1)})
	}
	return events, err
}

func (c *Client) one(kind, namespace string, do func(dynamic.ResourceInterface) (*unstructured.Unstructured, error)) (object Object, err error) {
	err = c.with(kind, namespace, func(r dynamic.ResourceInterface) (err error) {
		object.Unstructured, err = do(r)
		return err
	})
	return object, err
}

// with calls do on the kind's resource, and once more with fresh discovery if that is not served.
func (c *Client) with(kind, namespace string, do func(dynamic.ResourceInterface) error) error {
	attempt := func() error {
		resource, err := c.resolve(kind)
		if err != nil {
			return err
		}
		return do(c.Dynamic.Resource(resource).Namespace(namespace))
	}
	err := attempt()
	if isNotServed(err) {
		c.mapper.Reset()
		err = attempt()
	}
	return err
}

func (c *Client) resolve(kind string) (schema.GroupVersionResource, error) {
	versioned, unversioned := schema.ParseResourceArg(strings.ToLower(kind))
	if versioned != nil {
		if resource, err := c.mapper.ResourceFor(*versioned); err == nil {
			return resource, nil
		}
	}
	return c.mapper.ResourceFor(unversioned.WithVersion(""))
}

// isNotServed tells a missing resource from a missing object, whose error has a name.
func isNotServed(err error) bool {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsNotFound(err) {
		return status.ErrStatus.Details == nil || status.ErrStatus.Details.Name == ""
	}
	return meta.IsNoMatchError(err)
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return nil
	}
	return err
}

func splitKey(key string) (namespace, name string) {
	if namespace, name, found := strings.Cut(key, "/"); found {
		return namespace, name
	}
	return "", key
}
