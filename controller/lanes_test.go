package controller

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"knockon.dev/knockon/controller/metrics"
)

// openLoop returns a loop whose queue is fed by a script: "a" adds a as bulk work, "!a" as a direct edit.
func openLoop(t *testing.T) (loop *Loop, add func(script string)) {
	loop = New(Options{}, nil, nil, metrics.New()).Add(Reconciler{Name: "test"})
	loop.open()
	t.Cleanup(loop.queue.ShutDown)
	return loop, func(script string) {
		for word := range strings.FieldsSeq(script) {
			name, direct := strings.CutPrefix(word, "!")
			loop.enqueue(types.NamespacedName{Name: name}, direct)
		}
	}
}

func drain(loop *Loop) string {
	var order []string
	for loop.queue.Len() > 0 {
		key, _ := loop.queue.Get()
		order = append(order, key.Name)
		loop.queue.Done(key)
	}
	return strings.Join(order, " ")
}

func TestLanes(t *testing.T) {
	for name, c := range map[string]struct{ added, want string }{
		"a direct edit overtakes a fan-out":       {"a b c !x", "x a b c"},
		"a waiting key moves ahead and runs once": {"a b c !c", "c a b"},
		"a direct key is not sent back":           {"a !x x", "x a"},
		"bulk work gets every fifth turn":         {"a b !s !t !u !v !w !x", "s t u v a w x b"},
	} {
		t.Run(name, func(t *testing.T) {
			loop, add := openLoop(t)
			add(c.added)
			if got := drain(loop); got != c.want {
				t.Errorf("ran %q, want %q", got, c.want)
			}
			if len(loop.lanes.inBulk)+len(loop.lanes.hurried) != 0 {
				t.Errorf("left over: %v, %v", loop.lanes.inBulk, loop.lanes.hurried)
			}
		})
	}
}

func TestAKeyEditedWhileItRunsWaitsForItselfAndThenGoesFirst(t *testing.T) {
	loop, add := openLoop(t)
	add("a b c")
	running, _ := loop.queue.Get()
	add("!a")
	if next, _ := loop.queue.Get(); next.Name != "b" {
		t.Fatalf("%s was handed out while a was running", next.Name)
	}
	loop.queue.Done(running)
	if got := drain(loop); got != "a c" {
		t.Errorf("ran %q, want a before c", got)
	}
}
