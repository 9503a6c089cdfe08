package write

import (
	"errors"
	"net/http"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// unconfirmedWrites are the status writes whose reply was lost. One may have succeeded, and its
// event wakes nobody, as an object does not follow its own status. Until the cache shows a newer
// version, a cached status is confirmed with an empty patch, which conflicts if it is outdated.
type unconfirmedWrites struct {
	versions sync.Map // the resourceVersion that was patched, by UID
}

// record takes the outcome of a status write to obj.
func (u *unconfirmedWrites) record(obj *unstructured.Unstructured, err error) {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case err == nil:
		u.versions.Delete(obj.GetUID())
	case errors.Is(err, ErrStale), answered && status.ErrStatus.Code < http.StatusInternalServerError:
	default:
		u.versions.Store(obj.GetUID(), obj.GetResourceVersion())
	}
}

// mayHaveReplaced reports whether such a write was made to this version of obj.
func (u *unconfirmedWrites) mayHaveReplaced(obj *unstructured.Unstructured) bool {
	version, found := u.versions.Load(obj.GetUID())
	if found && version != obj.GetResourceVersion() {
		u.versions.Delete(obj.GetUID())
		return false
	}
	return found
}
