package controller

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/mapping"
	"knockon.dev/knockon/schema"
	"knockon.dev/knockon/schema/watches"
)

// Reasons of Ready conditions.
//
// Deprecated: these are the operator's own.
const (
	ReasonDependencyNotReady = decide.ReasonDependencyNotReady
	ReasonKindUnavailable    = decide.ReasonKindUnavailable
	ReasonApplyFailed        = decide.ReasonApplyFailed
	ReasonRenderFailed       = decide.ReasonRenderFailed
)

// An ID names an object, at whatever version.
//
// Deprecated: it is the operator's own.
type ID decide.ID

// Problemf returns a Problem that is not retried.
//
// Deprecated: it is the operator's own.
func Problemf(reason, format string, args ...any) *Problem {
	return (*Problem)(decide.Problemf(reason, format, args...))
}

// Transient reports whether err comes from a cache that is behind or filling.
//
// Deprecated: it is the operator's own.
func Transient(err error) bool { return decide.Transient(err) }

// NotReady is the Ready condition that reports err.
//
// Deprecated: it is the operator's own.
func NotReady(err error) metav1.Condition { return decide.NotReady(err) }

// Unsettled returns err if it is to be retried.
//
// Deprecated: it is the operator's own.
func Unsettled(err error) error { return decide.IfRetryable(err) }

// Gravest picks the error to report.
//
// Deprecated: it is the operator's own.
func Gravest(errs ...error) error { return decide.MostSevere(errs...) }

// IDOf returns the ID of obj.
//
// Deprecated: it is the operator's own.
func IDOf(obj *unstructured.Unstructured) ID { return ID(decide.IDOf(obj)) }

// ObjectName is "namespace/name", or the name alone.
//
// Deprecated: use client-go's cache.ObjectName.
func ObjectName(key types.NamespacedName) string { return decide.ObjectName(key) }

// Describe is "Kind namespace/name".
//
// Deprecated: it is the operator's own.
func Describe(obj *unstructured.Unstructured) string { return decide.Describe(obj) }

func unrestricted(ctx context.Context, tracker *mapping.Reader) *decide.Reader {
	reader := decide.NewReader(ctx, tracker, nil)
	reader.Unrestricted = true
	return reader
}

// Read is Find for a bare tracking reader.
//
// Deprecated: to follow other objects, use package follow.
func (in Input) Read(ctx context.Context, reader *mapping.Reader, scope *watches.Scope) (watches.Selection, []*unstructured.Unstructured, error) {
	return in.Find(unrestricted(ctx, reader), scope, decide.Input)
}

// ReadSelection is Select for a bare tracking reader.
//
// Deprecated: to follow other objects, use package follow.
func ReadSelection(ctx context.Context, reader *mapping.Reader, w *watch.Watch, selection watches.Selection, fields []schema.Path) ([]*unstructured.Unstructured, error) {
	return Select(unrestricted(ctx, reader), w, selection, decide.Input.Following(fields...))
}

// ResourceOf returns how w's kind is served. If it is unavailable, its return wakes the dependent.
//
// Deprecated: to follow other objects, use package follow.
func ResourceOf(ctx context.Context, reader *mapping.Reader, w *watch.Watch) (schema.Resource, error) {
	return unrestricted(ctx, reader).Resource(w, decide.Input)
}
