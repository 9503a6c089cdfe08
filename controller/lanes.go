package controller

import (
	"container/list"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// directRun is how many direct keys may pass in a row while bulk work waits.
const directRun = 4

// lanes is the storage behind a workqueue. A direct edit overtakes a fan-out or
// the initial list, and neither lane starves. The workqueue itself still sees
// to it that a key is queued once and never runs twice at a time.
type lanes struct {
	depth   prometheus.Gauge
	latency prometheus.Observer

	direct, bulk list.List // of waiting; the workqueue's lock guards them, inBulk and run
	inBulk       map[types.NamespacedName]*list.Element
	run          int

	mu      sync.Mutex // guards hurried
	hurried sets.Set[types.NamespacedName]
}

type waiting struct {
	key   types.NamespacedName
	since time.Time
}

func newLanes(depth prometheus.Gauge, latency prometheus.Observer) *lanes {
	return &lanes{depth: depth, latency: latency, inBulk: map[types.NamespacedName]*list.Element{}, hurried: sets.New[types.NamespacedName]()}
}

// hurry sends the key's next Add to the direct lane.
func (l *lanes) hurry(key types.NamespacedName) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hurried.Insert(key)
}

func (l *lanes) takeHurry(key types.NamespacedName) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer l.hurried.Delete(key)
	return l.hurried.Has(key)
}

func (l *lanes) Push(key types.NamespacedName) {
	l.depth.Inc()
	if item := (waiting{key, time.Now()}); l.takeHurry(key) {
		l.direct.PushBack(item)
	} else {
		l.inBulk[key] = l.bulk.PushBack(item)
	}
}

// Touch is called when a key that is already waiting is added again.
func (l *lanes) Touch(key types.NamespacedName) {
	if element := l.inBulk[key]; l.takeHurry(key) && element != nil {
		delete(l.inBulk, key)
		l.direct.PushBack(l.bulk.Remove(element))
	}
}

func (l *lanes) Len() int { return l.direct.Len() + l.bulk.Len() }

func (l *lanes) Pop() types.NamespacedName {
	lane := &l.direct
	if l.run++; l.direct.Len() == 0 || l.run > directRun && l.bulk.Len() > 0 {
		lane, l.run = &l.bulk, 0
	}
	item, _ := lane.Remove(lane.Front()).(waiting)
	delete(l.inBulk, item.key)
	l.depth.Dec()
	l.latency.Observe(time.Since(item.since).Seconds())
	return item.key
}
