package follow_test

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"

	"knockon.dev/knockon/controller/follow"
)

// unused is the config of a Tracker that sends nothing.
var unused = &rest.Config{Host: "https://127.0.0.1"}

func newQueue(t *testing.T) workqueue.TypedRateLimitingInterface[string] {
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[string]())
	t.Cleanup(queue.ShutDown)
	return queue
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || follow.IsUnknown(err) || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v (unknown: %t), want a plain error with %q", err, follow.IsUnknown(err), want)
	}
}

func TestMistakesAreErrorsThatNameTheCause(t *testing.T) {
	_, err := follow.New[string](nil)
	expectError(t, err, "rest.Config is nil")
	for want, option := range map[string]follow.Option{
		"at least one namespace": follow.WithNamespaces(),
		`"" is not the name`:     follow.WithNamespaces("shop", ""),
		"0s is not positive":     follow.WithIdleTimeout(0),
	} {
		_, err := follow.New[string](unused, option)
		expectError(t, err, want)
	}

	tracker, err := follow.New[string](unused)
	if err != nil {
		t.Fatal(err)
	}
	var kept *follow.Reader
	_ = tracker.Track("key", func(r *follow.Reader) error {
		kept = r
		_, err := r.Get(secrets, "shop", "token", "data[")
		expectError(t, err, `path "data["`)
		_, err = r.List(secrets, "shop", nil, "metadata.labels.example.com/tier")
		expectError(t, err, `metadata.labels["example.com/key"]`)
		_, err = r.Get(schema.GroupVersionKind{Group: "example.com"}, "shop", "token")
		expectError(t, err, "name of the kind is missing")
		return nil
	})
	_, err = kept.Get(secrets, "shop", "token")
	expectError(t, err, "after its pass returned")

	if tracker, err = follow.New[string](unused); err != nil {
		t.Fatal(err)
	}
	expectError(t, tracker.Start(t.Context(), nil), "queue is nil")
	if err := tracker.Start(t.Context(), newQueue(t)); err != nil {
		t.Fatal(err)
	}
	expectError(t, tracker.Start(t.Context(), newQueue(t)), "already been started")
}

func TestIsUnknownSeesThroughWrapping(t *testing.T) {
	tracker, err := follow.New[string](unused)
	if err != nil {
		t.Fatal(err)
	}
	err = tracker.Track("key", func(r *follow.Reader) error {
		_, err := r.Get(secrets, "shop", "token")
		return fmt.Errorf("reading the token: %w", err)
	})
	if !follow.IsUnknown(err) || follow.IsUnknown(nil) || follow.IsUnknown(errors.New("other")) {
		t.Errorf("only %q is unknown", err)
	}
}

func TestTheLibraryPullsInNoneOfTheOperator(t *testing.T) {
	deps, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	if err != nil || !strings.Contains(string(deps), "k8s.io/client-go/rest") {
		t.Fatalf("go list: %v\n%s", err, deps)
	}
	for dep := range strings.FieldsSeq(string(deps)) {
		for _, heavy := range []string{"cel.dev", "cel-go", "cobra", "controller-runtime", "prometheus", "knockon/schema/watches"} {
			if strings.Contains(dep, heavy) {
				t.Errorf("it imports %s", dep)
			}
		}
	}
}
