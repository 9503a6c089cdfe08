package kinds_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

const (
	definitionKind = "ProjectDefinition.knockon.dev"

	triggeredAt = "knockon.dev/triggered-at"
	triggeredBy = "knockon.dev/triggered-by"
)

// waitState waits until the operator's metric gives this state for the watch of a kind.
func waitState(h *harness.T, op *harness.Operator, kind, state string) {
	h.Eventually(func() error {
		if metrics := op.Metrics(); len(metrics.Find("knockon_watch_up", "kind="+kind, "state="+state)) == 0 {
			return fmt.Errorf("the watch of %s is not %s:\n%s", kind, state, metrics.Find("knockon_watch_up"))
		}
		return nil
	})
}

// waitVersion waits until the operator, since the mark, has begun to read c at a version.
func waitVersion(h *harness.T, op *harness.Operator, mark harness.Mark, c crd, version string) {
	h.Eventually(func() error {
		watches := op.Since(mark).Verbs("watch").On(c.plural)
		if len(watches) == 0 || watches[len(watches)-1].Version != version {
			return fmt.Errorf("want a watch of %s at %s, got:\n%s", c, version, watches)
		}
		return nil
	})
	waitState(h, op, c.String(), "synced")
}

// waitRecorded waits for the first sight of objects that have no annotation of their own.
func waitRecorded(h *harness.T, op *harness.Operator, kind string, keys ...string) {
	for _, key := range keys {
		h.WaitFor(kind, key, func(o harness.Object) error {
			if len(o.GetAnnotations()) == 0 {
				return errors.New("it has no record")
			}
			return nil
		})
	}
	op.Settle()
}

// expectTouches fails unless change makes the operator touch exactly these objects, with
// one patch each. It returns what the first of them says of the cause.
func expectTouches(t *testing.T, h *harness.T, op *harness.Operator, c crd, change func(), keys ...string) string {
	t.Helper()
	before := map[string]string{}
	for _, key := range keys {
		before[key] = h.Get(c.String(), key).Annotation(triggeredAt)
	}
	mark := op.Mark()
	change()
	for _, key := range keys {
		waitTouch(h, c, key, before[key])
	}
	op.Settle()

	writes := op.Since(mark).Writes().Except("events")
	var patched []string
	for _, write := range writes.Verbs("patch").On(c.plural) {
		patched = append(patched, strings.TrimPrefix(write.Namespace+"/"+write.Name, "/"))
	}
	if slices.Sort(patched); len(patched) != len(writes) || !slices.Equal(patched, slices.Sorted(maps.Keys(before))) {
		t.Errorf("want one patch of each of %v, got:\n%s", keys, writes)
	}
	return h.Get(c.String(), keys[0]).Annotation(triggeredBy)
}

func waitTouch(h *harness.T, c crd, key, since string) harness.Object {
	return h.WaitFor(c.String(), key, func(o harness.Object) error {
		if o.Annotation(triggeredAt) == since {
			return errors.New("it has not been touched")
		}
		return nil
	})
}

func expectWords(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("want %q in: %s", word, text)
		}
	}
}

func waitSubjects(h *harness.T, project, level string, names ...string) harness.Object {
	return h.WaitField("RoleBinding", project+"/"+project+"-"+level, "subjects[*].name", strings.Join(names, " "))
}

// watchesFile writes a watches file, which may be indented with tabs, and returns its flag.
func watchesFile(t *testing.T, format string, args ...any) string {
	t.Helper()
	return harness.ConfigFlag(t, fmt.Sprintf(format, args...))
}

func changedSince(h *harness.T, before harness.Object) error {
	now, err := h.TryGet(before.GroupVersionKind().GroupKind().String(), before.Key())
	if err == nil && now.GetResourceVersion() == before.GetResourceVersion() {
		return fmt.Errorf("%s %s has not changed", before.GetKind(), before.Key())
	}
	return err
}
