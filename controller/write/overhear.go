package write

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Overhear hands a previewing Client's Warnings to hear. Where a kind has no
// place for a condition, they are the only word of trouble.
func (c *Client) Overhear(hear func(reason, message string)) { c.events = overhearer(hear) }

type overhearer func(reason, message string)

func (hear overhearer) Event(_ runtime.Object, eventType, reason, message string) {
	if eventType == corev1.EventTypeWarning {
		hear(reason, message)
	}
}

func (hear overhearer) Eventf(obj runtime.Object, eventType, reason, format string, args ...any) {
	hear.Event(obj, eventType, reason, fmt.Sprintf(format, args...))
}

func (hear overhearer) AnnotatedEventf(obj runtime.Object, _ map[string]string, eventType, reason, format string, args ...any) {
	hear.Eventf(obj, eventType, reason, format, args...)
}
