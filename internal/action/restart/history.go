package restart

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/utils/lru"

	"knockon.dev/knockon/controller/health"
	"knockon.dev/knockon/internal/action/record"
)

const (
	// maxHistories bounds the memory of a standby, which is never told that a workload is gone.
	maxHistories = 10_000
	// maxOldTemplates bounds the history of a workload whose rollouts never finish.
	maxOldTemplates = 10
)

// A templateHistory follows the pod templates of one kind of workload, write by write. No stored
// object says at which write its template changed, and a pass sees only the latest state.
//
// It is only ever a reason to leave out a restart. So whatever it misses or forgets costs one
// rollout too many, and never a change.
type templateHistory struct {
	// recordKey is the annotation of the workloads that are worth following.
	recordKey string

	mu     sync.Mutex // makes each observation one step
	states *lru.Cache // of templateState, by UID
}

// A templateState is what is known of a workload's pod template, as of one resource version.
type templateState struct {
	apiVersion, resourceVersion string
	generation                  int64
	// template and status are digests.
	template, status string

	// changedAt is the resource version of the write that set the template, if that was seen.
	changedAt string
	// fresh says that no pod of this template was left from an earlier use of it, at that write.
	fresh bool
	// oldTemplates are the others that may still have pods. Unless complete is set, there may be more.
	oldTemplates []string
	complete     bool
}

func newTemplateHistory(recordKey string) *templateHistory {
	return &templateHistory{recordKey: recordKey, states: lru.New(maxHistories)}
}

// trim is the watch's Trim, which every state passes on its way into the cache, on a standby too.
func (h *templateHistory) trim(workload *unstructured.Unstructured) {
	trimWorkload(workload)
	if !replacesAllPods(workload) {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	before, known := h.get(workload.GetUID())
	// The answer to our own write comes again as an event.
	if known && precedes(before.resourceVersion, workload.GetResourceVersion()) || !known && workload.GetAnnotations()[h.recordKey] != "" {
		h.states.Add(workload.GetUID(), before.advance(workload))
	}
}

// of returns the zero state unless the history is at the workload's template.
func (h *templateHistory) of(workload *unstructured.Unstructured) templateState {
	if state, _ := h.get(workload.GetUID()); state.template == templateDigest(workload) {
		return state
	}
	return templateState{}
}

func (h *templateHistory) get(uid types.UID) (templateState, bool) {
	stored, _ := h.states.Get(uid)
	state, known := stored.(templateState)
	return state, known
}

// advance returns the state after workload, which need not be the next write: a new list skips some.
func (s templateState) advance(workload *unstructured.Unstructured) templateState {
	next := s
	next.apiVersion, next.resourceVersion, next.generation = workload.GetAPIVersion(), workload.GetResourceVersion(), workload.GetGeneration()
	next.template, next.status = templateDigest(workload), record.Digest(nil, workload.Object["status"])

	if next.apiVersion != s.apiVersion || next.generation > s.generation+1 {
		// Any number of templates may have come and gone.
		s.complete, next.complete = false, false
	}
	if next.template != s.template {
		next.changedAt, next.fresh = "", s.complete && !slices.Contains(s.oldTemplates, next.template)
		// With one edit of the spec and no word from its controller, no pod has been replaced yet.
		observed, reported := health.ObservedGeneration(workload)
		if next.apiVersion == s.apiVersion && next.generation == s.generation+1 && next.status == s.status && reported && observed < next.generation {
			next.changedAt = next.resourceVersion
		}
		next.oldTemplates = slices.DeleteFunc(append(slices.Clone(s.oldTemplates), s.template), func(t string) bool { return t == "" || t == next.template })
		if len(next.oldTemplates) > maxOldTemplates {
			next.oldTemplates, next.complete = next.oldTemplates[1:], false
		}
	}
	if hasNoOldPods(workload) {
		next.oldTemplates, next.complete = nil, true
	}
	return next
}

// precedes is false for resource versions that do not compare, such as an empty one.
func precedes(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order < 0
}
