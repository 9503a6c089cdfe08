package mapping

import (
	"context"
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	apischema "k8s.io/apimachinery/pkg/runtime/schema"
	"pgregory.net/rapid"

	"knockon.dev/knockon/schema"
)

func TestMain(m *testing.M) {
	// A default that -rapid.seed overrides.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// emptyStore holds nothing, and calls onRead whenever it is read.
type emptyStore struct {
	kind   string
	onRead func()
}

func (s emptyStore) Kind() apischema.GroupKind { return apischema.GroupKind{Kind: s.kind} }

func (s emptyStore) Get(context.Context, string, string) (*unstructured.Unstructured, error) {
	if s.onRead != nil {
		s.onRead()
	}
	return nil, nil
}

func (s emptyStore) List(ctx context.Context, _ string, _ labels.Selector) ([]*unstructured.Unstructured, error) {
	_, err := s.Get(ctx, "", "")
	return nil, err
}

// thing and read model an object and a dependency without the package's own logic.
type thing struct {
	namespace, name, uid, tier string
	spec                       map[string]any
}

func (o *thing) object() *unstructured.Unstructured {
	if o == nil {
		return nil
	}
	metadata := map[string]any{"namespace": o.namespace, "name": o.name, "uid": o.uid}
	if o.tier != "" {
		metadata["labels"] = map[string]any{"tier": o.tier}
	}
	return &unstructured.Unstructured{Object: map[string]any{"metadata": metadata, "spec": o.spec}}
}

type read struct {
	kind, namespace, name, selector string
	fields                          []string
}

func (r read) sees(o *thing) bool {
	if o == nil || r.namespace != "" && r.namespace != o.namespace {
		return false
	}
	if r.name != "" {
		return r.name == o.name
	}
	return map[string]bool{
		"": true, "tier=a": o.tier == "a", "tier!=a": o.tier != "a", "tier in (b)": o.tier == "b",
		"tier in (a,b)": o.tier != "", "!tier": o.tier == "",
	}[r.selector]
}

func (r read) wokenBy(kind string, before, after *thing) bool {
	switch {
	case r.kind != kind || !r.sees(before) && !r.sees(after):
		return false
	case r.sees(before) != r.sees(after) || before.uid != after.uid || len(r.fields) == 0:
		return true
	}
	return slices.ContainsFunc(r.fields, func(f string) bool { return !reflect.DeepEqual(before.spec[f], after.spec[f]) })
}

func (r read) through(t *rapid.T, reader *Reader) {
	var fields []schema.Path
	for _, f := range r.fields {
		fields = append(fields, schema.NewPath("spec", f))
	}
	selector, err := labels.Parse(r.selector)
	if err == nil && r.name != "" {
		_, err = reader.Get(t.Context(), emptyStore{kind: r.kind}, r.namespace, r.name, fields...)
	} else if err == nil {
		_, err = reader.List(t.Context(), emptyStore{kind: r.kind}, r.namespace, selector, fields...)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func pick[T any](t *rapid.T, label string, from ...T) T {
	return rapid.SampledFrom(from).Draw(t, label)
}

func TestIndexWakesExactlyWhatAScanFinds(t *testing.T) {
	reads := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) read {
		return read{
			kind: pick(t, "kind", "A", "B"), namespace: pick(t, "namespace", "", "n", "m"), name: pick(t, "name", "", "", "p", "q"),
			selector: pick(t, "selector", "", "tier=a", "tier!=a", "tier in (b)", "tier in (a,b)", "!tier"),
			fields:   pick(t, "fields", nil, []string{"x"}, []string{"y"}, []string{"x", "y"}),
		}
	}), 0, 4)
	state := func(t *rapid.T, namespace, name string) *thing {
		if pick(t, "absent", false, false, false, true) {
			return nil
		}
		return &thing{namespace, name, pick(t, "uid", "1", "1", "1", "2"), pick(t, "tier", "", "a", "b"),
			map[string]any{"x": pick[any](t, "x", nil, "1", "2"), "y": pick[any](t, "y", int64(1), int64(2))}}
	}

	rapid.Check(t, func(t *rapid.T) {
		index, model := NewIndex[int](), map[int][]read{}
		dependents := rapid.IntRange(0, 5)
		t.Repeat(map[string]func(*rapid.T){
			"pass": func(t *rapid.T) {
				dependent, made := dependents.Draw(t, "dependent"), reads.Draw(t, "reads")
				reader := index.Track(dependent)
				for _, r := range made {
					r.through(t, reader)
				}
				if pick(t, "complete", true, true, false) {
					reader.Commit()
					model[dependent] = nil
				}
				model[dependent] = append(model[dependent], made...)
			},
			"forget": func(t *rapid.T) {
				dependent := dependents.Draw(t, "dependent")
				index.Forget(dependent)
				delete(model, dependent)
			},
			"": func(t *rapid.T) {
				kind, namespace, name := pick(t, "kind", "A", "B"), pick(t, "namespace", "", "n", "m"), pick(t, "name", "p", "q")
				before, after := state(t, namespace, name), state(t, namespace, name)
				scan := func(matches func(read) bool) (found []int) {
					for dependent := range 6 {
						if slices.ContainsFunc(model[dependent], matches) {
							found = append(found, dependent)
						}
					}
					return found
				}
				got := index.Affected(apischema.GroupKind{Kind: kind}, before.object(), after.object())
				slices.Sort(got)
				if want := scan(func(r read) bool { return r.wokenBy(kind, before, after) }); !slices.Equal(got, want) {
					t.Fatalf("%s %v -> %v woke %v, want %v", kind, before, after, got, want)
				}
				got = index.OfKind(apischema.GroupKind{Kind: kind})
				slices.Sort(got)
				if want := scan(func(r read) bool { return r.kind == kind }); !slices.Equal(got, want) {
					t.Fatalf("dependents of %s are %v, want %v", kind, got, want)
				}
			},
		})
		for dependent := range model {
			index.Forget(dependent)
		}
		if len(index.byAddress) != 0 || len(index.byDependent) != 0 {
			t.Fatalf("left in the index: %v, %v", index.byAddress, index.byDependent)
		}
	})
}

func TestAChangeDuringTheReadIsNotLost(t *testing.T) {
	created := (&thing{name: "small"}).object()
	for name, readFrom := range map[string]func(*Reader, Store) error{
		"get":  func(r *Reader, s Store) error { _, err := r.Get(t.Context(), s, "", "small"); return err },
		"list": func(r *Reader, s Store) error { _, err := r.List(t.Context(), s, "", nil); return err },
	} {
		index := NewIndex[string]()
		var woken []string
		store := emptyStore{kind: "Quota"}
		store.onRead = func() { woken = index.Affected(store.Kind(), nil, created) }
		if err := readFrom(index.Track("atlas"), store); err != nil || !slices.Equal(woken, []string{"atlas"}) {
			t.Errorf("%s: woke %v (error %v), want atlas", name, woken, err)
		}
	}
}

func TestAnEmptyNameIsNoDependency(t *testing.T) {
	index := NewIndex[string]()
	if _, err := index.Track("atlas").Get(t.Context(), emptyStore{kind: "Quota"}, "", ""); err != nil {
		t.Fatal(err)
	}
	if got := index.Dependencies("atlas"); len(got) != 0 {
		t.Errorf("recorded %v", got)
	}
}

// BenchmarkRouting routes one event to its one dependent, among unrelated
// entries of the same kind and namespace: half by name, half by selector.
func BenchmarkRouting(b *testing.B) {
	for _, unrelated := range []int{1_000, 100_000} {
		b.Run(fmt.Sprintf("unrelated=%d", unrelated), func(b *testing.B) {
			index, kind := NewIndex[int](), apischema.GroupKind{Kind: "Quota"}
			fields := []schema.Path{schema.NewPath("spec", "x")}
			for i := range unrelated + 1 {
				d := Dependency{Kind: kind, Namespace: "n", Name: fmt.Sprint("q", i), Fields: fields}
				if i%2 == 1 {
					d.Name, d.Selector = "", labels.SelectorFromSet(labels.Set{"tier": d.Name})
				}
				index.add(i, d)
			}
			before := (&thing{"n", "q0", "1", "a", map[string]any{"x": "1"}}).object()
			after := (&thing{"n", "q0", "1", "a", map[string]any{"x": "2"}}).object()
			for b.Loop() {
				if len(index.Affected(kind, before, after)) != 1 {
					b.Fatal("the event missed its dependent")
				}
			}
		})
	}
}

func TestFollowsKnowsWhereAKindIsRead(t *testing.T) {
	ix, people := NewIndex[string](), emptyStore{kind: "Person"}
	expect := func(want bool, kind string, namespaces ...string) {
		t.Helper()
		if got := ix.Follows(apischema.GroupKind{Kind: kind}, namespaces); got != want {
			t.Errorf("Follows(%s, %v) = %t", kind, namespaces, got)
		}
	}
	_, _ = ix.Track("one").Get(t.Context(), people, "hr", "ann")
	expect(true, "Person")
	expect(true, "Person", "hr", "it")
	expect(false, "Person", "it")
	expect(false, "Team")
	_, _ = ix.Track("all").List(t.Context(), people, "", nil)
	expect(true, "Person", "it")
	ix.Forget("one")
	ix.Forget("all")
	expect(false, "Person")
}
