package faults

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"knockon.dev/knockon/e2e/harness"
)

const (
	shortFaults = 18
	soakFaults  = 200
)

func TestMain(m *testing.M) {
	// With the watch cache on, compacting etcd would expire no watch.
	harness.MainWith(m, harness.Options{APIServerFlags: []string{"--watch-cache=false"}})
}

func TestNothingIsLostUnderFaults(t *testing.T) {
	var r *run
	t.Cleanup(func() { // after the harness's own
		if r != nil {
			r.expectNothingLeft()
		}
	})
	h := harness.New(t)
	// The short run plays the same plan on every commit; a soak explores.
	seed, count := setting(t, "KNOCKON_SEED", uint64(1)), setting(t, "KNOCKON_FAULTS", shortFaults)
	if os.Getenv("KNOCKON_SOAK") == "1" {
		seed, count = setting(t, "KNOCKON_SEED", rand.Uint64N(1e9)), setting(t, "KNOCKON_FAULTS", soakFaults)
	}
	again := fmt.Sprintf("KNOCKON_SEED=%d KNOCKON_FAULTS=%d go test -race -count=1 -timeout 3h -v ./e2e/faults", seed, count)
	t.Log(again)
	defer func() {
		if t.Failed() {
			t.Log("To run these edits and faults again:", again)
		}
	}()

	kinds := faultKinds
	if !h.Cluster.Local() {
		t.Log("The control plane is not ours, so it is not restarted, compacted or paused")
		kinds = slices.DeleteFunc(slices.Clone(kinds), func(k *faultKind) bool { return k.needsControlPlane })
	}

	began := time.Now()
	r = newRun(t, h, seed)
	defer r.leaveEvidence()
	r.populate()
	for i, round := range plan(r.random, kinds, int(count)) {
		start := time.Now()
		r.play(round)
		healed := time.Now()
		r.checkpoint()
		t.Logf("round %d, %s: %.1fs, and %.1fs to come to rest", i+1, round, healed.Sub(start).Seconds(), time.Since(healed).Seconds())
	}
	r.expectSilence()
	t.Logf("seed %d, %s\n%s", seed, time.Since(began).Round(time.Second), r.summary(kinds))
}

func setting(t *testing.T, name string, fallback uint64) uint64 {
	text := os.Getenv(name)
	if text == "" {
		return fallback
	}
	value, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		t.Fatalf("%s must be a whole number, not %q", name, text)
	}
	return value
}
