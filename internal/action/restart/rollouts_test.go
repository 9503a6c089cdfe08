package restart

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/metrics"
	"knockon.dev/knockon/internal/action/actiontest"
	"knockon.dev/knockon/internal/action/record"
)

// oneSlot returns rollouts with a cap of one, and three workloads.
func oneSlot() (r *rollouts, a, b, c workloadID) {
	m := metrics.New()
	loop := controller.New(controller.Options{}, nil, nil, m).Add(controller.Reconciler{})
	named := func(name string) workloadID { return workloadID{loop: loop, key: types.NamespacedName{Name: name}} }
	return newRollouts(1, time.Hour, m.Rollouts), named("a"), named("b"), named("c")
}

func TestSlotsAreGivenInOrder(t *testing.T) {
	r, a, b, c := oneSlot()
	want := func(p workloadID, acquired bool) {
		t.Helper()
		if got := r.acquire(p); got != acquired {
			t.Fatalf("%s got a slot: %t, want %t", p.key.Name, got, acquired)
		}
	}
	want(a, true)
	want(b, false)
	want(c, false)
	want(a, true)

	r.release(a)
	want(c, false)
	want(a, false)
	r.dequeue(b)
	want(c, true)
	r.forget(c)
	want(a, true)
}

func TestWhichRolloutsHoldASlot(t *testing.T) {
	const ready = "status: {replicas: 1, updatedReplicas: 1, availableReplicas: 1}"
	for name, tc := range map[string]struct {
		age          time.Duration
		spec, status string
		want         bool
	}{
		"one under way does":                    {want: true},
		"one with old pods left does":           {status: "status: {replicas: 2, updatedReplicas: 1, availableReplicas: 1}", want: true},
		"a finished one does not":               {status: ready},
		"nor a paused one":                      {spec: "paused: true"},
		"nor one past the timeout":              {age: 2 * time.Hour},
		"nor one that claims to begin tomorrow": {age: -24 * time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			workload := actiontest.Objects(t, "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: a}\nspec: {"+tc.spec+"}\n"+tc.status)[0]
			must(t, unstructured.SetNestedField(workload.Object, time.Now().Add(-tc.age).Format(nanoseconds), record.RestartedAtPath...))
			r, a, b, _ := oneSlot()
			r.update(a, r.progressOf(a, workload))
			if held := !r.acquire(b); held != tc.want {
				t.Errorf("it holds the slot: %t, want %t", held, tc.want)
			}
		})
	}
}
