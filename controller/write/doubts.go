package write

import (
	"errors"
	"net/http"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// doubts are the status writes that got no verdict. One may have landed though the
// cache does not show it, and its event wakes nobody, as an object does not follow
// its own status. So a cached status that looks right is put to the test: an empty
// patch, bound to that state, conflicts if the state is gone.
type doubts struct {
	versions sync.Map // the resourceVersion that was patched, by UID
}

// note takes the outcome of a status write to obj.
func (d *doubts) note(obj *unstructured.Unstructured, err error) {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case err == nil:
		d.versions.Delete(obj.GetUID())
	case errors.Is(err, ErrStale), answered && status.ErrStatus.Code < http.StatusInternalServerError:
	default:
		d.versions.Store(obj.GetUID(), obj.GetResourceVersion())
	}
}

// about reports whether obj is a state that such a write may have replaced.
func (d *doubts) about(obj *unstructured.Unstructured) bool {
	version, doubted := d.versions.Load(obj.GetUID())
	if doubted && version != obj.GetResourceVersion() {
		d.versions.Delete(obj.GetUID())
		return false
	}
	return doubted
}
