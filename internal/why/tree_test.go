package why

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/internal/decide"
)

func (g *graph) existing(kind, name string) *vertex {
	obj := &unstructured.Unstructured{}
	obj.SetKind(kind)
	obj.SetName(name)
	return g.vertexOf(obj)
}

func expectText(t *testing.T, want, got string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestFoldingKeepsTheWayToEachProblem(t *testing.T) {
	g := newGraph(nil)
	quota := g.existing("Quota", "small")
	for i := range 400 {
		name := fmt.Sprintf("p%03d", i)
		project := g.existing("Project", name)
		project.follow(quota, decide.Input, "spec", "spec.hard")
		g.existing("Namespace", name).follow(project, decide.Child).child = true
		g.existing("Limit", name).follow(project, decide.Child).child = true
	}
	g.existing("Project", "p399").problem = &controller.Problem{Reason: "Refused", Message: "two\nlines"}
	g.existing("Limit", "p200").overdue = "update"

	tree := g.tree(quota.id)
	expectText(t, `✓ Quota small

depended on by
├─ ✗ Project p399  Refused  (input: spec)
│    two\nlines
├─ ✓ Project p200  (input: spec)
│  └─ ✗ Limit p200  Overdue  (child)
│       Knockon has yet to update it
├─ ✓ Project p000  (input: spec)
├─ ✓ Project p001  (input: spec)
├─ ✓ Project p002  (input: spec)
└─ 395 more, all healthy (--all lists them)
`, tree.Folded().Text(false))
	if len(tree.Dependents) != 400 || len(tree.Dependents[399].Dependents) != 2 {
		t.Error("folding changed the tree itself")
	}
}

func TestACycleEnds(t *testing.T) {
	g := newGraph(nil)
	a, b := g.existing("A", "a"), g.existing("B", `"b"`)
	a.follow(b, decide.Source, `data["x.y"]`)
	b.follow(a, decide.Input)
	b.overdue = "update"
	expectText(t, `flowchart LR
  n0["A a<br>Exists"]
  n1["B #quot;b#quot;<br>Overdue"]:::problem
  n1 -->|"source: data[#quot;x.y#quot;]"| n0
  n0 -->|"input"| n1
  classDef problem stroke:#d33,stroke-width:3px
`, g.tree(a.id).Mermaid())
}

func TestAMissingObjectIsAProblemOnlyIfItIsAwaited(t *testing.T) {
	g := newGraph(nil)
	site := g.existing("Site", "shop")
	site.problem = &controller.Problem{Reason: "DependencyNotReady", Message: "ConfigMap shop/theme-dark does not exist; create it"}
	for name, want := range map[string]bool{"theme-dark": true, "theme": false} {
		v := g.existing("ConfigMap", name)
		v.object = nil
		site.follow(v, decide.Input)
		if got := v.status(); got != (Status{State: stateMissing, Problem: want}) {
			t.Errorf("%s: %+v", name, got)
		}
	}
}
