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

// NewRecorder returns a recorder that sends Events in the background until ctx ends.
func NewRecorder(ctx context.Context, config *rest.Config, component string) (record.EventRecorder, error) {
	client, err := coreclient.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("event client: %w", err)
	}
	// By default an object that has had 25 Events gets one in five minutes, which would hide restarts.
	broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{QPS: 0.1, LRUCacheSize: 512}))
	broadcaster.StartRecordingToSink(&coreclient.EventSinkImpl{Interface: client.Events("")})
	return broadcaster.NewRecorder(runtime.NewScheme(), corev1.EventSource{Component: component}), nil
}

// Event tells the people who look after obj. Warning chooses the Event's type.
func (c *Client) Event(obj *unstructured.Unstructured, warning bool, reason, message string) {
	if c.events == nil {
		return
	}
	eventType := corev1.EventTypeNormal
	if warning {
		eventType = corev1.EventTypeWarning
	}
	// A bare reference, as the recorder may log what it is given.
	c.events.Event(&corev1.ObjectReference{
		APIVersion: obj.GetAPIVersion(), Kind: obj.GetKind(), Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(),
	}, eventType, reason, clip(message))
}
