package cli

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

func TestOnlyASmallHeapMayGrowByMoreThanHalf(t *testing.T) {
	for liveMiB, want := range map[uint64]int{0: 200, 4: 200, 10: 200, 15: 100, 20: 50, 30: 50, 4096: 50} {
		if got := gcPercent(liveMiB << 20); got != want {
			t.Errorf("with %d MiB live, GOGC is %d, want %d", liveMiB, got, want)
		}
	}
}

func TestTheCollectorFollowsTheHeap(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	await := func(what string, reached func(percent uint64) bool) {
		t.Helper()
		percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		if err := wait.PollUntilContextTimeout(ctx, time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
			runtime.GC()
			metrics.Read(percent)
			return reached(percent[0].Value.Uint64()), nil
		}); err != nil {
			t.Fatalf("GOGC stays at %d with %s", percent[0].Value.Uint64(), what)
		}
	}

	paceGC(ctx)
	cache := make([]byte, smallHeap)
	await("a large heap", func(percent uint64) bool { return percent == leastGCPercent })
	runtime.KeepAlive(cache)
	await("a small heap", func(percent uint64) bool { return percent > leastGCPercent })
}
