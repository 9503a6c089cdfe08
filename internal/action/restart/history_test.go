package restart

import (
	"cmp"
	"strconv"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"
)

// A rolling is a Deployment and its controller, whose writes a history may or may not see.
type rolling struct {
	image                       string
	revision, generation        int64
	observed, replicas, updated int64
	changedAt                   int64
	// pods has the revision at which each image's pod started.
	pods map[string]int64
}

func newRolling() *rolling {
	return &rolling{image: "a", revision: 1, generation: 1, observed: 1, replicas: 1, updated: 1, pods: map[string]int64{"a": 1}}
}

func (d *rolling) scale() { d.revision, d.generation = d.revision+1, d.generation+1 }

func (d *rolling) setImage(image string) {
	if d.scale(); image != d.image {
		d.image, d.changedAt = image, d.revision
	}
}

// sync starts a pod of the current image, and perhaps stops the others.
func (d *rolling) sync(finish bool) {
	d.revision++
	d.pods[d.image] = cmp.Or(d.pods[d.image], d.revision)
	if finish {
		d.pods = map[string]int64{d.image: d.pods[d.image]}
	}
	d.observed, d.replicas, d.updated = d.generation, int64(len(d.pods)), 1
}

// showTo returns what the history then says of the Deployment.
func (d *rolling) showTo(h *templateHistory) templateState {
	workload := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "apps/v1", "kind": "Deployment",
		"metadata": map[string]any{
			"uid": "1", "resourceVersion": strconv.FormatInt(d.revision, 10), "generation": d.generation, "annotations": map[string]any{"record": "any"},
		},
		"spec":   map[string]any{"template": map[string]any{"spec": map[string]any{"containers": []any{map[string]any{"image": d.image}}}}},
		"status": map[string]any{"observedGeneration": d.observed, "replicas": d.replicas, "updatedReplicas": d.updated},
	}}
	h.trim(workload)
	h.trim(workload) // a Trim must be idempotent
	return h.of(workload)
}

func TestWhatAHistoryProves(t *testing.T) {
	for name, tc := range map[string]struct {
		// do calls see after each write that the watch delivers.
		do           func(d *rolling, see func())
		dated, fresh bool
	}{
		"nothing of the first template that it sees": {func(*rolling, func()) {}, false, false},
		"nor of a change of replicas":                {func(d *rolling, _ func()) { d.scale() }, false, false},
		"the write that set a new template":          {func(d *rolling, _ func()) { d.setImage("b") }, true, true},
		"which later writes do not move":             {func(d *rolling, see func()) { d.setImage("b"); see(); d.sync(true); see(); d.scale() }, true, true},
		"not if it missed an edit":                   {func(d *rolling, _ func()) { d.setImage("b"); d.scale() }, false, false},
		"not if pods have started since":             {func(d *rolling, _ func()) { d.setImage("b"); d.sync(false) }, false, true},
		"a template that returns to its old pods is not fresh": {
			func(d *rolling, see func()) { d.setImage("b"); see(); d.sync(false); see(); d.setImage("a") }, true, false},
		"one whose pods are gone is": {
			func(d *rolling, see func()) { d.setImage("b"); see(); d.sync(true); see(); d.setImage("a") }, true, true},
	} {
		t.Run(name, func(t *testing.T) {
			d, h := newRolling(), newTemplateHistory("record")
			d.showTo(h)
			tc.do(d, func() { d.showTo(h) })
			want := ""
			if tc.dated {
				want = strconv.FormatInt(d.changedAt, 10)
			}
			if got := d.showTo(h); got.changedAt != want || got.fresh != tc.fresh {
				t.Errorf("changed at %q and fresh: %t, want %q and %t", got.changedAt, got.fresh, want, tc.fresh)
			}
		})
	}
}

// A source that was written before changedAt gets no restart if the template is fresh.
func TestAHistoryWithGapsNeverVouchesForAnOlderPod(t *testing.T) {
	fixSeed(t)
	rapid.Check(t, func(t *rapid.T) {
		d, h := newRolling(), newTemplateHistory("record")
		d.showTo(h)
		writes := []func(){
			func() { d.setImage("a") }, func() { d.setImage("b") }, func() { d.sync(false) }, func() { d.sync(true) }, d.scale,
		}
		for range 100 {
			// The history sees only the last write of each batch.
			for _, i := range rapid.SliceOfN(rapid.IntRange(0, len(writes)-1), 1, 3).Draw(t, "writes") {
				writes[i]()
			}
			state := d.showTo(h)
			changedAt, _ := strconv.ParseInt(state.changedAt, 10, 64)
			if startedAt, running := d.pods[d.image]; running && state.fresh && startedAt < changedAt {
				t.Fatalf("a pod runs since %d, but the history vouches for all since %d", startedAt, changedAt)
			}
		}
	})
}
