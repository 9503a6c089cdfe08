package main

import (
	"context"
	"net"
	"strconv"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"knockon.dev/knockon/e2e/harness"
)

// arrivals records when ResourceQuotas first showed each state, such as "limit 11".
type arrivals struct {
	progress *progress

	mu    sync.Mutex
	seen  map[[2]string]bool // by state and key
	times map[string][]time.Time
}

// observeQuotas watches the ResourceQuotas until ctx ends.
func observeQuotas(ctx context.Context, cluster *harness.Cluster, p *progress) (*arrivals, error) {
	// With a dialer of its own, the watch does not share a connection with the floor's writes.
	config := rest.CopyConfig(cluster.Config)
	config.Dial = new(net.Dialer).DialContext
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	a := &arrivals{progress: p, seen: map[[2]string]bool{}, times: map[string][]time.Time{}}
	record := func(event any) {
		object := harness.Object{Unstructured: event.(*unstructured.Unstructured)}
		a.record(object.Key(), quotaStates(object))
	}
	informer := dynamicinformer.NewFilteredDynamicInformer(client, resourceQuotas, "", 0, nil, nil).Informer()
	if _, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: record, UpdateFunc: func(_, now any) { record(now) }}); err != nil {
		return nil, err
	}
	go informer.RunWithContext(ctx)
	if !cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
		return nil, ctx.Err()
	}
	return a, nil
}

func (a *arrivals) record(key string, states []string) {
	now := time.Now()
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, state := range states {
		if id := [2]string{state, key}; !a.seen[id] {
			a.seen[id] = true
			a.times[state] = append(a.times[state], now)
		}
	}
}

// wait returns the moment at which the nth object reached the state.
func (a *arrivals) wait(ctx context.Context, state string, n int) (time.Time, error) {
	var times []time.Time
	if err := a.progress.await(ctx, 5*time.Millisecond, state, n, func() (int, error) {
		a.mu.Lock()
		defer a.mu.Unlock()
		times = a.times[state]
		return len(times), nil
	}); err != nil {
		return time.Time{}, err
	}
	return times[n-1], nil
}

// The states of a ResourceQuota: its spec has a limit of pods, and later Kubernetes' own
// controller has copied that to its status. Nothing is timed until that controller is idle.
func limited(pods int) string  { return "limit " + strconv.Itoa(pods) }
func enforced(pods int) string { return "enforced " + strconv.Itoa(pods) }

func quotaStates(quota harness.Object) []string {
	pods := func(part string) int {
		text, _, _ := unstructured.NestedString(quota.Object, part, "hard", "pods")
		n, _ := strconv.Atoi(text)
		return n
	}
	return []string{limited(pods("spec")), enforced(pods("status"))}
}
