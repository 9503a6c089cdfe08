package mapping

import (
	"slices"
	"testing"

	apischema "k8s.io/apimachinery/pkg/runtime/schema"

	"knockon.dev/knockon/schema"
)

func TestOnlyTheExpectedUpdateWakesNobody(t *testing.T) {
	state := func(name, uid, x, y, unfollowed string) *thing {
		return &thing{namespace: "n", name: name, uid: uid, spec: map[string]any{"x": x, "y": y, "z": unfollowed}}
	}
	old, written, drifted := state("p", "1", "old", "", ""), state("p", "1", "new", "", ""), state("p", "1", "old", "drift", "")
	type event struct {
		before, after *thing
		wakes         bool
	}
	for name, c := range map[string]struct {
		passAgain bool
		events    []event
	}{
		"the update as it was meant":              {events: []event{{old, written, false}}},
		"with news in a field that nobody reads":  {events: []event{{old, state("p", "1", "new", "", "other"), false}}},
		"after news in such a field":              {events: []event{{old, state("p", "1", "old", "", "other"), false}, {old, written, false}}},
		"rewritten on its way":                    {events: []event{{old, state("p", "1", "mutated", "", ""), true}}},
		"in one event with somebody else's":       {events: []event{{old, state("p", "1", "new", "drift", ""), true}}},
		"after somebody else's":                   {events: []event{{old, drifted, true}, {drifted, written, true}}},
		"undone, and made again by somebody else": {events: []event{{old, written, false}, {written, old, true}, {old, written, true}}},
		"told again by a second watch":            {events: []event{{old, written, false}, {old, written, true}}},
		"to a successor of the same name":         {events: []event{{old, state("p", "2", "new", "", ""), true}}},
		"to another object":                       {events: []event{{state("q", "3", "old", "", ""), state("q", "3", "new", "", ""), true}}},
		"a deletion":                              {events: []event{{old, nil, true}}},
		"a creation":                              {events: []event{{nil, written, true}}},
		"once another pass has begun":             {passAgain: true, events: []event{{old, written, true}}},
	} {
		t.Run(name, func(t *testing.T) {
			index, store := NewIndex[string](), emptyStore{kind: "A"}
			pass := func(dependent string) *Reader {
				reader := index.Track(dependent)
				if _, err := reader.List(t.Context(), store, "n", nil, schema.NewPath("spec", "x"), schema.NewPath("spec", "y")); err != nil {
					t.Fatal(err)
				}
				return reader
			}
			pass("bystander")
			pass("writer").Expect(store, written.object())
			if c.passAgain {
				pass("writer")
			}
			for i, e := range c.events {
				woken := index.Affected(apischema.GroupKind{Kind: "A"}, e.before.object(), e.after.object())
				if slices.Contains(woken, "writer") != e.wakes {
					t.Errorf("event %d woke %v; want the writer woken: %v", i, woken, e.wakes)
				}
				if moved := e.before == nil || e.after == nil || e.before.spec["x"] != e.after.spec["x"]; moved && !slices.Contains(woken, "bystander") {
					t.Errorf("event %d woke %v, and not the bystander", i, woken)
				}
			}
		})
	}
}
