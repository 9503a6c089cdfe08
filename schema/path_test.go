package schema

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"knockon.dev/knockon/schema/internal/yamldoc"
)

func object(t testing.TB, text string) map[string]any {
	t.Helper()
	docs, err := yamldoc.Parse("test", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return docs[0].Map()
}

var canonicalPaths = map[string]string{
	".spec.a":                        "spec.a",
	`spec["a"][0].b[*]`:              "spec.a[0].b[*]",
	`metadata.annotations['a.io/b']`: `metadata.annotations["a.io/b"]`,
	`.data.["a,b]\""]`:               `data["a,b]\""]`,
	"content":                        `["content"]`,
}

func TestParsePathGivesOneTextForEachPlace(t *testing.T) {
	for text, want := range canonicalPaths {
		if got, err := ParsePath(text); err != nil || got.String() != want || got.Equal(Content) {
			t.Errorf("ParsePath(%q) = %s, %v; want %s", text, got, err, want)
		}
	}
	if got := NewPath("data", "a.b"); !got.Equal(MustParsePath(`data["a.b"]`)) || got.Root() != "data" || Content.Root() != "" {
		t.Errorf("NewPath gave %s", got)
	}
}

func TestParsePathNamesTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                               "want a field name at the end",
		"spec..a":                        `want a field name at ".a"`,
		"spec.*":                         "[*]",
		"spec[":                          "not closed",
		"spec[-1]":                       "not [-1]",
		"spec a":                         "want . or [",
		"[0].a":                          "start with a field name",
		"metadata.annotations.a.io/tier": `metadata.annotations["example.com/key"]`,
	} {
		if _, err := ParsePath(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParsePath(%q): got %v, want %q", text, err, want)
		}
	}
}

func FuzzParsePath(f *testing.F) {
	for text := range canonicalPaths {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := ParsePath(text)
		if err != nil {
			return
		}
		if again, err := ParsePath(p.String()); err != nil || !slices.Equal(again.steps, p.steps) {
			t.Fatalf("%q prints as %q, which is %q, %v", text, p, again, err)
		}
	})
}

func TestGet(t *testing.T) {
	obj := object(t, `{kind: K, metadata: {}, status: {}, spec: {none: null, list: [{a: 1}, {}, {a: 2}], map: {z: 1, b: 2}}}`)
	for text, want := range map[string]any{
		"spec.list[2].a": int64(2),
		"spec.list[*].a": []any{int64(1), int64(2)},
		"spec.map[*]":    []any{int64(2), int64(1)},
		"spec.none":      nil,
		"spec.list[3]":   nil,
		"spec.list.a":    nil,
		"spec.list[*].b": nil,
		"kind.a":         nil,
	} {
		if got, ok := MustParsePath(text).Get(obj); ok != (want != nil) || !cmp.Equal(got, want) {
			t.Errorf("%s = %v, %t; want %v", text, got, ok, want)
		}
	}
	if got, _ := Content.Get(obj); !cmp.Equal(got, map[string]any{"spec": obj["spec"]}) {
		t.Errorf("Content = %v", got)
	}
}

func TestDiffersComparesNumbersByValueWithoutAllocating(t *testing.T) {
	a := map[string]any{"spec": map[string]any{"l": []any{int64(1), "x"}}, "status": "a"}
	b := map[string]any{"spec": map[string]any{"l": []any{1.0, "x"}}, "status": "b", "data": nil}
	for _, p := range []Path{Content, MustParsePath("spec"), MustParsePath("spec.l[*]")} {
		differs := false
		if allocs := testing.AllocsPerRun(10, func() { differs = p.Differs(a, b) }); differs || allocs > 0 {
			t.Errorf("%s: differs is %t, with %v allocations", p, differs, allocs)
		}
	}
}

func TestDiffersAgreesWithGet(t *testing.T) {
	keys := rapid.SampledFrom([]string{"a", "b", "status"})
	values := rapid.SampledFrom([]any{nil, "x", int64(1), true})
	for range 3 {
		values = rapid.OneOf(values, rapid.SliceOfN(values, 0, 2).AsAny(), rapid.MapOfN(keys, values, 0, 2).AsAny())
	}
	objects := rapid.MapOfN(keys, values, 0, 3)
	paths := rapid.OneOf(rapid.Just(Content), rapid.Map(rapid.StringMatching(`a(\.a|\.b|\[0\]|\[\*\]){0,3}`), MustParsePath))
	rapid.Check(t, func(t *rapid.T) {
		p, a, b := paths.Draw(t, "path"), objects.Draw(t, "a"), objects.Draw(t, "b")
		x, _ := p.Get(a)
		y, _ := p.Get(b)
		if got := p.Differs(a, b); got == cmp.Equal(x, y) {
			t.Fatalf("Differs is %t for %v and %v", got, x, y)
		}
	})
}
