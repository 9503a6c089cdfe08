package write

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func isStale(err error, change Change) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) ||
		change.Before != nil && apierrors.IsNotFound(err) && namesObject(err, change.Before) ||
		apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) ||
		slices.Contains(faultyFields(err), "metadata.uid")
}

// namesObject tells a missing object from a missing thing that it refers to, such as a binding's role.
func namesObject(err error, obj *unstructured.Unstructured) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return !ok || status.ErrStatus.Details == nil || status.ErrStatus.Details.Name == "" || status.ErrStatus.Details.Name == obj.GetName()
}

func faultyFields(err error) []string {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || status.ErrStatus.Details == nil {
		return nil
	}
	var fields []string
	for _, cause := range status.ErrStatus.Details.Causes {
		if cause.Field != "" {
			fields = append(fields, cause.Field)
		}
	}
	return fields
}

// A refusal is a failed request.
type refusal struct {
	action string
	cause  error
	// discreet withholds the server's words, which may quote a value.
	discreet bool
}

func (r *refusal) Unwrap() error { return r.cause }

func (r *refusal) Error() string {
	status, fromServer := errors.AsType[*apierrors.StatusError](r.cause)
	if apierrors.HasStatusCause(r.cause, corev1.NamespaceTerminatingCause) {
		return r.action + ": its namespace is Terminating, and takes no new objects; the namespace's conditions say what holds it"
	}
	if !r.discreet || !fromServer {
		return fmt.Sprintf("%s: %v", r.action, r.cause)
	}
	text := fmt.Sprintf("%s: refused with status %d %s", r.action, status.ErrStatus.Code, status.ErrStatus.Reason)
	if fields := faultyFields(r.cause); len(fields) > 0 {
		for i, field := range fields {
			fields[i], _, _ = strings.Cut(field, "[") // a key may come from a value too
		}
		text += " at " + strings.Join(fields, ", ")
	}
	return text + "; the server's message is withheld, as it may quote a Secret"
}

// Reasons for a write that failed.
const (
	ReasonApplyFailed = "ApplyFailed"
	ReasonContested   = "Contested"
)

// ReasonOf returns the reason that a condition or an Event gives for the error of a write.
func ReasonOf(err error) string {
	if IsContested(err) {
		return ReasonContested
	}
	return ReasonApplyFailed
}
