package write

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
)

// longestYield is how long each routine Event waits for a pause in the other writes.
const longestYield = time.Second

// A recorder takes an Event, and does not block.
type recorder func(about runtime.Object, eventType, reason, message string)

// SendEvents has the Client send its Events in the background until ctx ends.
//
// Routine ones have a queue of their own. A full queue drops what comes next, and the Normal
// Events of a few thousand projects must not delay or displace that of a failure or a restart.
func (c *Client) SendEvents(ctx context.Context, config *rest.Config) error {
	if c.Previews() {
		return nil
	}
	client, err := coreclient.NewForConfig(config)
	if err != nil {
		return fmt.Errorf("event client: %w", err)
	}
	queueTo := func(sink record.EventSink) recorder {
		// By default an object that has had 25 Events gets one in five minutes, which would hide restarts.
		broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{QPS: 0.1, LRUCacheSize: 512}))
		broadcaster.StartRecordingToSink(sink)
		return broadcaster.NewRecorder(runtime.NewScheme(), corev1.EventSource{Component: c.manager}).Event
	}
	sink := &coreclient.EventSinkImpl{Interface: client.Events("")}
	c.urgent, c.routine = queueTo(sink), queueTo(yieldingSink{EventSink: sink, writes: &c.inFlight})
	return nil
}

// A yieldingSink holds Events back while other writes are in flight, as both cost the server alike.
type yieldingSink struct {
	record.EventSink
	writes *atomic.Int32
}

func (s yieldingSink) Create(event *corev1.Event) (*corev1.Event, error) {
	for began := time.Now(); s.writes.Load() > 0 && time.Since(began) < longestYield; {
		time.Sleep(longestYield / 20)
	}
	return s.EventSink.Create(event)
}

// Overhear is OnWarning.
//
// Deprecated: use OnWarning.
func (c *Client) Overhear(hear func(reason, message string)) { c.OnWarning(hear) }

// OnWarning hands a previewing Client's Warning Events to handle. Where a kind
// has no place for a condition, they are the only sign of trouble.
func (c *Client) OnWarning(handle func(reason, message string)) {
	c.urgent = func(_ runtime.Object, eventType, reason, message string) {
		if eventType == corev1.EventTypeWarning {
			handle(reason, message)
		}
	}
}

// Event tells the people who look after obj. Warning chooses the Event's type.
func (c *Client) Event(obj *unstructured.Unstructured, warning bool, reason, message string) {
	eventType := corev1.EventTypeNormal
	if warning {
		eventType = corev1.EventTypeWarning
	}
	c.urgent.record(obj, eventType, reason, message)
}

// routineEvent repeats what a condition says when nothing is wrong.
func (c *Client) routineEvent(obj *unstructured.Unstructured, reason, message string) {
	c.routine.record(obj, corev1.EventTypeNormal, reason, message)
}

func (r recorder) record(obj *unstructured.Unstructured, eventType, reason, message string) {
	if r == nil {
		return
	}
	// A bare reference, as the recorder may log what it is given.
	r(&corev1.ObjectReference{
		APIVersion: obj.GetAPIVersion(), Kind: obj.GetKind(), Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(),
	}, eventType, reason, truncate(message))
}
