package write

import (
	"cmp"
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"knockon.dev/knockon/controller/watch"
)

// Desired is an object as it should be. Labels, annotations and owner
// references that it does not mention belong to others, and stay.
type Desired struct {
	// Object is taken over by Apply.
	Object *unstructured.Unstructured

	// Exact says that each top-level field of Object is the whole truth: what
	// anybody else put there goes. The caller must spell out the server's
	// defaults. Otherwise fields are shared, by server-side apply.
	Exact bool
	// DropLabels and DropAnnotations were ours and are to go. For Exact only.
	DropLabels, DropAnnotations []string
	// Disown picks owner references to remove. For Exact only.
	Disown func(metav1.OwnerReference) bool
	// Expect is told what an update will make of the object, before it is sent. For Exact only.
	Expect func(*unstructured.Unstructured)

	// EmptyLists names top-level lists to apply as empty if Object lacks them. Leaving one out would
	// keep what an update has put there. They are no part of the digest. Not for Exact.
	EmptyLists []string

	// Owner, if set, takes the object along when it is deleted.
	Owner *Owner
	// Sensitive says that Object may hold values from a Secret, which no error may quote.
	Sensitive bool
}

// An Owner is the object that a child belongs to.
type Owner struct {
	Watch      *watch.Watch
	Object     *unstructured.Unstructured
	Controller bool
}

// Apply makes live, which is nil if absent, into d, and returns the result. It
// sends nothing if nothing differs. Whether live is ours to write is the
// caller's question; an absent object is created in a way that fails with
// ErrStale if somebody else got there first.
//
// With a [*ContestedError] it also returns the object as it is, repaired or not.
func (c *Client) Apply(ctx context.Context, w *watch.Watch, live *unstructured.Unstructured, d Desired) (*unstructured.Unstructured, error) {
	result, err := c.apply(ctx, w, live, d)
	return result, redactIf(d.Sensitive, err)
}

// An update is the requests that make an object what it should be.
type update struct {
	// field is one that differs. It is nil if the object is absent.
	field fieldpath.Path
	// desiredHash is a digest of what is wanted, whatever the object holds now.
	desiredHash uint64
	// before, if set, is a request that must succeed ahead of send.
	before func() error
	send   func() (*unstructured.Unstructured, error)
}

func (c *Client) apply(ctx context.Context, w *watch.Watch, live *unstructured.Unstructured, d Desired) (*unstructured.Unstructured, error) {
	if d.Owner != nil {
		reference, err := d.Owner.reference(ctx, live, c.Previews())
		if err != nil {
			return nil, err
		}
		d.Object.SetOwnerReferences(append(d.Object.GetOwnerReferences(), reference))
	}
	if !d.Exact {
		if err := prepare(d.Object); err != nil {
			return nil, err
		}
		for _, key := range d.EmptyLists {
			if d.Object.Object[key] == nil {
				d.Object.Object[key] = []any{}
			}
		}
	}
	var u *update
	switch field := changedImmutable(live, d.Object); {
	case field != nil:
		u = c.replacement(ctx, w, live, d, field)
	case d.Exact:
		u = c.exactUpdate(ctx, w, live, d)
	default:
		u = c.sharedUpdate(ctx, w, live, d.Object)
	}
	limiter := c.limiterFor(ctx, w, d.Object, "")
	if u == nil {
		return live, limiter.recordInSync()
	}

	err := limiter.allow(u.desiredHash, live != nil, func() string {
		if live == nil {
			return unknownWriter + " keeps deleting " + nameOf(d.Object)
		}
		return c.describeOtherWriter(ctx, w, live, u.field, d.Sensitive)
	})
	if err != nil {
		return live, err
	}
	if u.before != nil {
		if err := u.before(); err != nil {
			return nil, err
		}
	}
	result, err := u.send()
	if err == nil || u.before != nil {
		limiter.recordWrite(u.desiredHash)
	}
	if err != nil {
		return nil, err
	}
	return result, limiter.recordInSync()
}

// reference returns the owner reference that child should have.
func (o *Owner) reference(ctx context.Context, child *unstructured.Unstructured, trustCache bool) (metav1.OwnerReference, error) {
	// The preferred version is the last to be retired. The garbage collector may
	// take an owner at a version that is no longer served for a deleted one.
	version := cmp.Or(o.Watch.PreferredAPIVersion(), o.Object.GetAPIVersion())
	// No blockOwnerDeletion: it would need a right on the owner's finalizers.
	fresh := metav1.OwnerReference{APIVersion: version, Kind: o.Object.GetKind(), Name: o.Object.GetName(), UID: o.Object.GetUID()}
	if o.Controller {
		fresh.Controller = new(true)
	}
	if child == nil {
		return fresh, nil
	}
	for _, existing := range child.GetOwnerReferences() {
		if existing.UID == fresh.UID {
			existing.APIVersion = version
			return existing, nil
		}
	}
	if trustCache {
		return fresh, nil
	}
	// The reference may be missing because the owner is being deleted with
	// --cascade=orphan, which our cache need not show yet.
	owner, err := o.Watch.Live(ctx, o.Object.GetNamespace(), fresh.Name)
	if err == nil && (owner == nil || owner.GetUID() != fresh.UID || owner.GetDeletionTimestamp() != nil) {
		err = ErrStale
	}
	if err != nil {
		return fresh, fmt.Errorf("confirming the owner %s %s: %w", fresh.Kind, fresh.Name, err)
	}
	return fresh, nil
}
