package action_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/write"
	"knockon.dev/knockon/internal/action/actiontest"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/internal/rights"
	"knockon.dev/knockon/schema/watches"
)

// greet is an action with a key of its own, and an effect outside the cluster.
type greet struct{ greeted []string }

func (*greet) Keys() []watches.Key {
	// The loader rejects the key role unless an action claims it.
	return []watches.Key{{Name: "role", Read: func(_ *watches.Entry, value any, _ string) (any, error) {
		if _, isText := value.(string); !isText {
			return nil, errors.New("must be text")
		}
		return value, nil
	}}}
}

func (g *greet) Add(engine *controller.Engine, entries []*watches.Entry) {
	for _, entry := range entries {
		role, _ := entry.Value("role").(string)
		engine.Add(controller.Reconciler{Name: "greet", Objects: engine.Watches.Open(engine.SubjectSpec(entry)),
			Decide: func(_ *decide.Reader, obj *unstructured.Unstructured) *decide.Decision {
				d := &decide.Decision{}
				d.Add(decide.Do(func() { g.greeted = append(g.greeted, role+" "+obj.GetName()) }))
				return d
			}})
	}
}

func (*greet) Rights(context.Context, *rights.Builder, *controller.Engine, []*watches.Entry) {}

func (*greet) Explain(*unstructured.Unstructured) string { return "" }

func TestAnEffectRunsInExecuteAndNeverInAForecast(t *testing.T) {
	g := &greet{}
	w := actiontest.New(t, g, "{apiVersion: v1, kind: Service, metadata: {namespace: shop, name: api}}")
	w.Follow(t, "[{kind: Service, role: hello}]")
	w.Start()
	forecast := w.Pass()
	if len(g.greeted) > 0 {
		t.Fatalf("a forecast greeted %q", g.greeted)
	}

	_, err := decide.Execute(t.Context(), write.NewClient(nil, "knockon"), nil, forecast.Loop.Decide(nil, w.Dependent))
	if want := []string{"hello api"}; err != nil || !slices.Equal(g.greeted, want) {
		t.Errorf("greeted %q with the error %v, want %q", g.greeted, err, want)
	}
}

func TestAClaimedKeyIsCheckedLikeAnyOther(t *testing.T) {
	for entry, want := range map[string]string{
		"role: [a]":   "watches.yaml:2: role: must be text",
		"rol: a":      `watches.yaml:2: unknown key "rol" in an entry; did you mean "role"?`,
		"role: null":  "watches.yaml:1: the entry does nothing; give it role",
		"playbook: a": "watches.yaml:2: playbook is not supported",
	} {
		if _, err := actiontest.Load(t, &greet{}, "- kind: Service\n  "+entry); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", entry, err, want)
		}
	}
}
