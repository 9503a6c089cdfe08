package write

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/schema"
)

// Ready is the type of the condition that sums an object up.
const Ready = "Ready"

// maxMessage keeps a condition readable, and well within the API's limit.
const maxMessage = 2048

// Status is our part of an object's status. Other conditions and fields stay.
type Status struct {
	// Conditions get their observedGeneration and time from SetStatus. With
	// any, status.observedGeneration is set too.
	Conditions []metav1.Condition
	// Retire names condition types to remove.
	Retire []string
	// Fields is anything that encodes as a JSON object. A null removes its field.
	Fields any
	// Expected says that a Ready condition that is False is no cause for a Warning.
	Expected bool
}

// SetStatus writes status if it differs from what obj has, and records an Event
// if the Ready condition has changed.
func (c *Client) SetStatus(ctx context.Context, w *watch.Watch, obj *unstructured.Unstructured, status Status) error {
	wrote, err := c.patchStatus(ctx, w, obj, status)
	ready := meta.FindStatusCondition(status.Conditions, Ready)
	if _, rejected := errors.AsType[*requestError](err); rejected && ctx.Err() == nil || IsContested(err) {
		// With no status, Events must report both this failure and the problem that the status held.
		c.Event(obj, true, ReasonOf(err), "cannot write the status: "+err.Error())
		if ready != nil && ready.Status != metav1.ConditionTrue && !status.Expected {
			c.Event(obj, true, ready.Reason, ready.Message)
		}
	}
	if err != nil || ready == nil {
		return err
	}
	was, warning := ConditionOf(obj, Ready), ready.Status != metav1.ConditionTrue && !status.Expected
	changed := was.Reason != ready.Reason || warning && was.Message != truncate(ready.Message)
	switch {
	case changed && warning && (wrote || was.Type == ""):
		// Where the status cannot hold a condition, an Event is the only way to tell of trouble.
		c.Event(obj, true, ready.Reason, ready.Message)
	case changed && wrote:
		c.routineEvent(obj, ready.Reason, ready.Message)
	}
	return nil
}

// patchStatus compares only what the kind's schema would keep, so a field that
// the server prunes from somebody else's CRD is not written again and again.
func (c *Client) patchStatus(ctx context.Context, w *watch.Watch, obj *unstructured.Unstructured, status Status) (bool, error) {
	resource, err := w.Resource()
	if err != nil {
		return false, err
	}
	if _, builtin := schema.Builtin(w.Spec().Kind); builtin {
		return false, nil // its status is its own controller's
	}
	fields, err := toJSONObject(status.Fields)
	if err != nil {
		return false, err
	}
	have, _ := obj.Object["status"].(map[string]any)
	patchFor := func(generation int64) (any, bool) {
		kept, _ := resource.Shape.Prune("status", status.mergedInto(have, fields, generation))
		want, ok := kept.(map[string]any)
		if !ok {
			return nil, false
		}
		if conditions, _ := want["conditions"].([]any); slices.ContainsFunc(conditions, func(c any) bool { return typeOf(c) == "" }) {
			want["conditions"] = have["conditions"] // with its type pruned, we could never find ours again
		}
		return difference(have, want, false)
	}

	patch, differs := patchFor(obj.GetGeneration())
	body := map[string]any{}
	switch {
	case differs && resource.HasStatus:
		body["status"] = patch
	case differs:
		// Without the subresource, this very write makes the next generation.
		body["status"], _ = patchFor(obj.GetGeneration() + 1)
	case !c.unconfirmed.mayHaveReplaced(obj):
		return false, nil
	}
	var subresource []string
	var reportsOn any = obj.GetGeneration()
	if resource.HasStatus {
		subresource = []string{"status"}
	} else {
		reportsOn, _ = schema.Content.Get(obj.Object) // anybody's status write makes a generation
	}
	desiredHash := hashOf(obj.GetUID(), reportsOn, status.Conditions, fields)
	err = c.unlessContested(ctx, w, obj, fieldpath.MakePathOrDie("status"), desiredHash, func() error {
		_, err := c.patch(ctx, w, obj, body, subresource...)
		c.unconfirmed.record(obj, err)
		return err
	})
	return differs && err == nil, err
}

// mergedInto returns the whole status that results from s.
func (s Status) mergedInto(have, fields map[string]any, generation int64) map[string]any {
	want := map[string]any{}
	maps.Copy(want, have)
	maps.Copy(want, fields)
	maps.DeleteFunc(want, func(_ string, value any) bool { return value == nil })
	if len(s.Conditions) == 0 {
		return want
	}

	existing, _ := have["conditions"].([]any)
	conditions := slices.DeleteFunc(slices.Clone(existing), func(c any) bool { return slices.Contains(s.Retire, typeOf(c)) })
	for _, c := range s.Conditions {
		fresh := map[string]any{
			"type": c.Type, "status": string(c.Status), "reason": c.Reason, "message": truncate(c.Message),
			"observedGeneration": generation, "lastTransitionTime": time.Now().UTC().Format(time.RFC3339),
		}
		i := slices.IndexFunc(conditions, func(old any) bool { return typeOf(old) == c.Type })
		if i < 0 {
			conditions = append(conditions, fresh)
			continue
		}
		if old, _ := conditions[i].(map[string]any); old["status"] == fresh["status"] && old["lastTransitionTime"] != nil {
			fresh["lastTransitionTime"] = old["lastTransitionTime"]
		}
		conditions[i] = fresh
	}
	want["conditions"], want["observedGeneration"] = conditions, generation
	return want
}

// ConditionOf returns obj's condition of the given type, or the zero Condition.
func ConditionOf(obj *unstructured.Unstructured, conditionType string) metav1.Condition {
	status, _ := obj.Object["status"].(map[string]any)
	conditions, _ := status["conditions"].([]any)
	for _, item := range conditions {
		if c, _ := item.(map[string]any); typeOf(item) == conditionType {
			state, _ := c["status"].(string)
			reason, _ := c["reason"].(string)
			message, _ := c["message"].(string)
			generation, _ := c["observedGeneration"].(int64)
			return metav1.Condition{Type: conditionType, Status: metav1.ConditionStatus(state), Reason: reason, Message: message, ObservedGeneration: generation}
		}
	}
	return metav1.Condition{}
}

func typeOf(condition any) string {
	fields, _ := condition.(map[string]any)
	conditionType, _ := fields["type"].(string)
	return conditionType
}

func truncate(message string) string {
	if len(message) <= maxMessage {
		return message
	}
	return strings.ToValidUTF8(message[:maxMessage], "") + "…"
}

// toJSONObject gives fields the Go types that they will have when read back.
func toJSONObject(fields any) (map[string]any, error) {
	if fields == nil {
		return nil, nil
	}
	var decoded map[string]any
	encoded, err := json.Marshal(fields)
	if err == nil {
		err = utiljson.Unmarshal(encoded, &decoded)
	}
	if err != nil {
		return nil, fmt.Errorf("encoding the status: %w", err)
	}
	return decoded, nil
}
