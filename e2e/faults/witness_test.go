package faults

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/e2e/harness"
)

// A witness notes the operator's writes as the API server answered them, also those whose
// answers are then lost. So the model sees states that no longer exist at a checkpoint.
type witness struct {
	expired atomic.Int64

	mu     sync.Mutex // guards the rest
	writes []write
	// events has the body of each Event that the operator tried to send. A fault may lose any of them.
	events []string
	// stamps has the revision at which each restart or touch was first seen, by object and stamp.
	stamps map[string]map[string]revision
}

// A write is one request, refused or not. Leases and Events are left out: the former are
// renewed for ever, and client-go sends the latter on a schedule of its own.
type write struct {
	method, path string
	code         int
	// object, project and users describe the result, if there is one.
	object, project string
	users           []string
	revision        revision
	// ready says that the result is Ready for its generation.
	ready bool
}

func (w write) String() string { return fmt.Sprintf("%s %s: %d", w.method, w.path, w.code) }

// A revision is a resourceVersion. All kinds share one etcd here, so all of them compare.
type revision uint64

func revisionOf(o harness.Object) revision {
	n, _ := strconv.ParseUint(o.GetResourceVersion(), 10, 64)
	return revision(n)
}

func newWitness() *witness { return &witness{stamps: map[string]map[string]revision{}} }

func (w *witness) wrote(req *http.Request, code int, body []byte) {
	if strings.Contains(req.URL.Path, "/leases") || strings.Contains(req.URL.Path, "/events") {
		return
	}
	entry := write{method: req.Method, path: req.URL.Path, code: code}
	if result := (harness.Object{Unstructured: &unstructured.Unstructured{}}); result.UnmarshalJSON(body) == nil {
		entry.object, entry.project, entry.users = idOf(result), result.Label(projectLabel), usersNamedBy(result)
		entry.revision, entry.ready = revisionOf(result), result.CheckCondition("Ready", "True", "") == nil
		w.saw(result)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.writes = append(w.writes, entry)
}

// noteEvent reads the request if it is for an Event, and puts its body back.
func (w *witness) noteEvent(req *http.Request) error {
	if !strings.Contains(req.URL.Path, "/events") || req.Body == nil {
		return nil
	}
	body, err := io.ReadAll(req.Body)
	req.Body = io.NopCloser(bytes.NewReader(body))
	w.mu.Lock()
	defer w.mu.Unlock()
	w.events = append(w.events, string(body))
	return err
}

func (w *witness) sentEvent(parts ...string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.ContainsFunc(w.events, func(event string) bool {
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(event, part) })
	})
}

func (w *witness) saw(o harness.Object) {
	stamp := o.Annotation("knockon.dev/triggered-at") + o.Field(`spec.template.metadata.annotations.knockon\.dev/restarted-at`)
	if stamp == "" {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	id := idOf(o)
	if w.stamps[id] == nil {
		w.stamps[id] = map[string]revision{}
	}
	if first, seen := w.stamps[id][stamp]; !seen || revisionOf(o) < first {
		w.stamps[id][stamp] = revisionOf(o)
	}
}

// stampsOf returns the revisions of an object's restarts or touches, in order.
func (w *witness) stampsOf(id string) []revision {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Sorted(maps.Values(w.stamps[id]))
}

func (w *witness) mark() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.writes)
}

func (w *witness) since(mark int) []write {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.writes[mark:])
}

// idOf is "Kind name" or "Kind namespace/name".
func idOf(o harness.Object) string { return o.GetKind() + " " + o.Key() }

// usersNamedBy returns the users in a Group or a RoleBinding.
func usersNamedBy(o harness.Object) []string {
	return append(o.Fields("users[*]"), o.Fields(`subjects[?(@.kind=="User")].name`)...)
}
