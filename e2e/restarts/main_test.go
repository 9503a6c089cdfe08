// Package restarts_test shows that workloads roll exactly once when the data of
// their ConfigMaps and Secrets changes, by counting real ReplicaSets.
package restarts_test

import (
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"knockon.dev/knockon/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// A site is one operator and one namespace, which many apps share.
type site struct {
	*harness.T
	t         *testing.T
	op        *harness.Operator
	namespace string
}

func newSite(t *testing.T) *site {
	h := harness.New(t)
	return &site{T: h, t: t, namespace: h.Namespace("shop")}
}

// start runs the operator. Unless the flags say otherwise, its delay is so short
// that Settle outlasts it, and so shows that no restart is on its way.
func (s *site) start(flags ...string) *site {
	s.t.Helper()
	s.op = s.StartOperator(append([]string{"--projects=false", "--restart-delay=100ms"}, flags...)...)
	return s
}

// config writes a watches file, in which $ns is the site's namespace, and returns the flag for it.
func (s *site) config(text string) string {
	s.t.Helper()
	return harness.ConfigFlag(s.t, strings.ReplaceAll(text, "$ns", s.namespace))
}

// scenarios holds subtests by name. Each gets an app of its own.
type scenarios map[string]func(*app)

// run runs scenarios side by side. They mostly wait, so more run at once than
// t.Parallel would allow on a small machine.
func (s *site) run(all scenarios) {
	var group errgroup.Group
	group.SetLimit(10)
	for name, scenario := range all {
		group.Go(func() error {
			s.t.Run(name, func(t *testing.T) {
				h := harness.New(t)
				scenario((&site{T: h, t: t, op: s.op, namespace: s.namespace}).app(h.Name("app")))
			})
			return nil
		})
	}
	s.Must(group.Wait())
}
