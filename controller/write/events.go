package write

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
)

// A Recorder takes an Event, and does not block.
type Recorder func(about *corev1.ObjectReference, eventType, reason, message string)

// NewRecorder returns a Recorder that sends Events in the background until ctx ends.
//
// Each type has a queue of its own. A full one drops what comes next, and the good
// news of a few thousand projects must neither delay a Warning nor cost one.
func NewRecorder(ctx context.Context, config *rest.Config, component string) (Recorder, error) {
	client, err := coreclient.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("event client: %w", err)
	}
	byType := map[string]record.EventRecorder{}
	for _, eventType := range []string{corev1.EventTypeNormal, corev1.EventTypeWarning} {
		// By default an object that has had 25 Events gets one in five minutes, which would hide restarts.
		broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{QPS: 0.1, LRUCacheSize: 512}))
		broadcaster.StartRecordingToSink(&coreclient.EventSinkImpl{Interface: client.Events("")})
		byType[eventType] = broadcaster.NewRecorder(runtime.NewScheme(), corev1.EventSource{Component: component})
	}
	return func(about *corev1.ObjectReference, eventType, reason, message string) {
		byType[eventType].Event(about, eventType, reason, message)
	}, nil
}

// Overhear hands a previewing Client's Warnings to hear. Where a kind has no
// place for a condition, they are the only word of trouble.
func (c *Client) Overhear(hear func(reason, message string)) {
	c.record = func(_ *corev1.ObjectReference, eventType, reason, message string) {
		if eventType == corev1.EventTypeWarning {
			hear(reason, message)
		}
	}
}

// Event tells the people who look after obj. Warning chooses the Event's type.
func (c *Client) Event(obj *unstructured.Unstructured, warning bool, reason, message string) {
	if c.record == nil {
		return
	}
	eventType := corev1.EventTypeNormal
	if warning {
		eventType = corev1.EventTypeWarning
	}
	// A bare reference, as the recorder may log what it is given.
	c.record(&corev1.ObjectReference{
		APIVersion: obj.GetAPIVersion(), Kind: obj.GetKind(), Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(),
	}, eventType, reason, clip(message))
}
