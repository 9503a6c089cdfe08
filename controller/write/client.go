// Package write is the only way by which the operator changes a cluster: one
// applier, one status writer, and the plain requests under them.
//
// Both decide from the cache, and send nothing when nothing differs.
package write

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/schema"
)

// requestTimeout outlasts an admission webhook's default of ten seconds.
const requestTimeout = 20 * time.Second

// fieldValidation spares the server a search for unknown fields, of which by default it only warns.
const fieldValidation = metav1.FieldValidationIgnore

// ErrStale marks a write that was decided on an outdated read. The next pass fixes it.
var ErrStale = errors.New("the object changed meanwhile")

// A Client writes to a cluster, or previews what it would write.
type Client struct {
	clients *watch.Clients
	manager string
	preview func(Change)
	// repairs holds a repairHistory for each object that was written lately.
	repairs     *utilcache.Expiring
	stale       staleWrites
	unconfirmed unconfirmedWrites
	// urgent and routine are nil where Events go nowhere.
	urgent, routine recorder
	// inFlight counts the writes that await their answer, Events aside.
	inFlight atomic.Int32
}

// A Change is a write that a previewing Client did not send. Before is nil for
// a creation, After for a deletion.
type Change struct {
	Before, After *unstructured.Unstructured
}

// NewClient returns a Client that writes as the given field manager.
func NewClient(clients *watch.Clients, manager string) *Client {
	return &Client{clients: clients, manager: manager, repairs: utilcache.NewExpiring(), stale: staleWrites{utilcache.NewExpiring()}}
}

// NewPreview returns a Client that sends nothing and hands each write to see.
func NewPreview(manager string, see func(Change)) *Client {
	c := NewClient(nil, manager)
	c.preview = see
	return c
}

// Previews reports whether writes are withheld, so that there is no effect to wait for.
func (c *Client) Previews() bool { return c.preview != nil }

// Create fails with ErrStale if the object exists.
func (c *Client) Create(ctx context.Context, w *watch.Watch, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	return c.send(ctx, w, "creating", Change{After: obj}, func(ctx context.Context, api dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		return api.Create(ctx, obj, metav1.CreateOptions{FieldManager: c.manager, FieldValidation: fieldValidation})
	})
}

// Patch sends a merge patch that applies only to the very state of live that it was decided on.
// It fails with a [*ContestedError] while the same patch keeps being undone.
func (c *Client) Patch(ctx context.Context, w *watch.Watch, live *unstructured.Unstructured, patch map[string]any, subresource ...string) (result *unstructured.Unstructured, err error) {
	send := func() (err error) {
		result, err = c.patch(ctx, w, live, patch, subresource...)
		return err
	}
	if field := firstFieldIn(patch); field != nil {
		err = c.unlessContested(ctx, w, live, field, hashOf(live.GetUID(), patch), send)
	} else {
		err = send()
	}
	return result, err
}

// unlessContested makes a write to a field of live, or deletes it if field is nil, unless that is a repair which has to wait.
func (c *Client) unlessContested(ctx context.Context, w *watch.Watch, live *unstructured.Unstructured, field fieldpath.Path, desiredHash uint64, write func() error) error {
	limiter := c.limiterFor(ctx, w, live, field.String())
	err := limiter.allow(desiredHash, true, func() string { return c.describeOtherWriter(ctx, w, live, field, false) })
	if err == nil {
		if err = write(); err == nil {
			limiter.recordWrite(desiredHash)
		}
	}
	return err
}

func (c *Client) patch(ctx context.Context, w *watch.Watch, live *unstructured.Unstructured, patch map[string]any, subresource ...string) (*unstructured.Unstructured, error) {
	ensureMap(patch, "metadata")["resourceVersion"] = live.GetResourceVersion()
	written, err := c.merge(ctx, w, live, patch, subresource...)
	return written, redactIf(w.Spec().Kind.IsSecret(), err) // admission sees the whole Secret, and may quote it
}

// merge sends a merge patch that applies to live, and to no successor of the same name.
func (c *Client) merge(ctx context.Context, w *watch.Watch, live *unstructured.Unstructured, patch map[string]any, subresource ...string) (*unstructured.Unstructured, error) {
	ensureMap(patch, "metadata")["uid"] = string(live.GetUID())
	body, err := json.Marshal(patch)
	if err != nil {
		return nil, fmt.Errorf("encoding a patch: %w", err)
	}
	change := Change{Before: live, After: live}
	if c.Previews() {
		change.After = &unstructured.Unstructured{Object: merged(live.Object, patch)}
	}
	return c.send(ctx, w, "updating", change, func(ctx context.Context, api dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		return api.Patch(ctx, live.GetName(), types.MergePatchType, body, metav1.PatchOptions{FieldManager: c.manager, FieldValidation: fieldValidation}, subresource...)
	})
}

// Delete removes live, and no successor of the same name. It does nothing if
// live is nil or already on its way out.
func (c *Client) Delete(ctx context.Context, w *watch.Watch, live *unstructured.Unstructured) error {
	return c.deleteUnlessContested(ctx, w, live, nil)
}

// DeleteUnchanged is Delete for the very state of live that it was decided on. It fails with ErrStale for any other.
func (c *Client) DeleteUnchanged(ctx context.Context, w *watch.Watch, live *unstructured.Unstructured) error {
	return c.deleteUnlessContested(ctx, w, live, new(live.GetResourceVersion()))
}

func (c *Client) deleteUnlessContested(ctx context.Context, w *watch.Watch, live *unstructured.Unstructured, resourceVersion *string) error {
	if live == nil || live.GetDeletionTimestamp() != nil {
		return nil
	}
	return c.unlessContested(ctx, w, live, nil, hashOf(), func() error { return c.remove(ctx, w, live, resourceVersion) })
}

func (c *Client) remove(ctx context.Context, w *watch.Watch, live *unstructured.Unstructured, resourceVersion *string) error {
	_, err := c.send(ctx, w, "deleting", Change{Before: live}, func(ctx context.Context, api dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		err := api.Delete(ctx, live.GetName(), metav1.DeleteOptions{
			Preconditions: &metav1.Preconditions{UID: new(live.GetUID()), ResourceVersion: resourceVersion},
			// Some kinds, such as Jobs, orphan their pods by default.
			PropagationPolicy: new(metav1.DeletePropagationBackground),
		})
		if apierrors.IsNotFound(err) {
			return nil, nil
		}
		return nil, err
	})
	return err
}

type request func(context.Context, dynamic.ResourceInterface) (*unstructured.Unstructured, error)

// send makes one request and shows its result to the cache. Every write goes through it, and a previewing Client stops here.
func (c *Client) send(ctx context.Context, w *watch.Watch, doing string, change Change, do request) (*unstructured.Unstructured, error) {
	resource, err := w.Resource()
	if err != nil {
		return nil, err
	}
	if c.Previews() {
		c.preview(change)
		return change.After, nil
	}
	subject := cmp.Or(change.Before, change.After)
	name := resource.Kind + " " + cache.MetaObjectToName(subject).String()

	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	c.inFlight.Add(1)
	defer c.inFlight.Add(-1)
	written, err := do(ctx, c.api(w, resource, subject))
	if err != nil {
		if apierrors.IsNotFound(err) || apierrors.IsServiceUnavailable(err) {
			w.Recheck()
		}
		if isStale(err, change) && !c.stale.persists(name) {
			return nil, fmt.Errorf("%s %s: %w", doing, name, ErrStale)
		}
		return nil, &requestError{action: doing + " " + name, cause: err}
	}
	c.stale.byObject.Delete(name)
	if log := logr.FromContextOrDiscard(ctx).V(1); log.Enabled() {
		log.Info("Wrote", "action", doing, "object", name)
	}
	if written == nil {
		w.Deleted(subject)
		return nil, nil
	}
	return w.Wrote(written), nil
}

func (c *Client) api(w *watch.Watch, resource schema.Resource, obj *unstructured.Unstructured) dynamic.ResourceInterface {
	return c.clients.For(w).Resource(resource.GVR()).Namespace(obj.GetNamespace())
}
