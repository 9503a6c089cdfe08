package restarts_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"knockon.dev/knockon/e2e/harness"
)

// sharesSettings has a Pod, so its rollouts last until a test marks that ready.
var sharesSettings = workload{annotations: "knockon.dev/restart-on: configmap/settings", spec: "replicas: 1"}

// fleet deploys workloads that share the ConfigMap settings, and waits for their records.
func (s *site) fleet(size int, w workload) []*app {
	s.t.Helper()
	apps := make([]*app, size)
	for i := range apps {
		apps[i] = s.app(s.Name("app"))
		s.Apply(apps[i].manifest(w))
	}
	for _, a := range apps {
		a.waitRecord("Deployment", "")
		a.replicaSets()
	}
	return apps
}

// wantRestarted expects Knockon to come to rest with so many of the namespace's Deployments restarted.
func (s *site) wantRestarted(want int) {
	s.t.Helper()
	check := func() error {
		got := slices.DeleteFunc(s.List("Deployment", s.namespace), func(o harness.Object) bool { return o.Field(restartedAt) == "" })
		if len(got) != want {
			return fmt.Errorf("%d Deployments are restarted, want %d", len(got), want)
		}
		return nil
	}
	s.Eventually(check)
	s.op.Settle()
	s.Must(check())
}

func TestFiftyDeploymentsRollWithinTheCap(t *testing.T) {
	const size, limit = 50, 10
	s := newSite(t)
	settings := s.app("settings")
	settings.source("ConfigMap", "$app")
	apps := s.start("--restarts").fleet(size, sharesSettings)
	s.MarkPodsReady(s.namespace)

	history := s.watchDeployments()
	settings.edit("ConfigMap", "a")
	s.wantRestarted(limit)

	t.Log("a new process counts the rollouts of the old one")
	s.op.Kill()
	s.op.Start()
	s.wantRestarted(limit)

	s.RunKubelet(s.namespace)
	inFlight, done := map[string]bool{}, map[string]bool{}
	for len(done) < size {
		switch deployment := history(); {
		case deployment.Field(restartedAt) == "" || done[deployment.GetName()]:
		case rolledOut(deployment):
			done[deployment.GetName()] = true
			delete(inFlight, deployment.GetName())
		default:
			inFlight[deployment.GetName()] = true
		}
		if len(inFlight) > limit {
			t.Fatalf("%d rollouts in flight: %v", len(inFlight), slices.Sorted(maps.Keys(inFlight)))
		}
	}
	wantRollouts(1, apps...)
}

func rolledOut(deployment harness.Object) bool {
	return deployment.Field("status.observedGeneration") == deployment.Field("metadata.generation") &&
		deployment.Field("status['replicas','updatedReplicas','availableReplicas']") == "1 1 1"
}

// watchDeployments returns a function that gives the next state that any of the
// namespace's Deployments took. Polling would miss the short ones.
func (s *site) watchDeployments() func() harness.Object {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), 5*harness.DefaultTimeout)
	s.t.Cleanup(cancel)
	client, err := dynamic.NewForConfig(s.Cluster.Config)
	s.Must(err)
	deployments := client.Resource(schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}).Namespace(s.namespace)
	list, err := deployments.List(ctx, metav1.ListOptions{})
	s.Must(err)
	watch, err := deployments.Watch(ctx, metav1.ListOptions{ResourceVersion: list.GetResourceVersion()})
	s.Must(err)

	states := make(chan *unstructured.Unstructured, 10_000) // the server drops a watch that is not read
	go func() {
		defer close(states)
		for event := range watch.ResultChan() {
			if state, ok := event.Object.(*unstructured.Unstructured); ok {
				states <- state
			}
		}
	}()
	return func() harness.Object {
		state, open := <-states
		if !open {
			s.t.Fatal("the watch ended before every Deployment had rolled")
		}
		return harness.Object{Unstructured: state}
	}
}

func TestAStuckRolloutFreesItsPlaceAfterTheTimeout(t *testing.T) {
	const timeout = 2 * time.Second
	s := newSite(t)
	settings := s.app("settings")
	settings.source("ConfigMap", "$app")
	apps := s.start("--restarts", "--max-concurrent-restarts=1", "--restart-timeout="+timeout.String()).fleet(2, sharesSettings)

	settings.edit("ConfigMap", "a")
	wantRollouts(1, apps...)
	first, second := apps[0].waitRestartedAt("Deployment", ""), apps[1].waitRestartedAt("Deployment", "")
	if gap := s.parseTime(second).Sub(s.parseTime(first)).Abs(); gap < timeout {
		t.Errorf("the second restart came %s after the first, which was stuck; want at least %s", gap, timeout)
	}
}

func TestARefusedRestartWarnsAndIsRetried(t *testing.T) {
	s := newSite(t).start("--restarts", "--max-concurrent-restarts=1")
	frozen, other := s.app("frozen"), s.app("other")
	frozen.enrol(usual)
	other.enrol(usual)
	lift := s.Refuse(harness.Refusal{Resources: []string{"deployments"}, Operation: "UPDATE", KeyPrefix: frozen.key, Message: "change freeze"})

	frozen.edit("ConfigMap", "a")
	frozen.waitEvent("Warning", "RestartFailed", "change freeze")
	other.wantStillFollowing(0)
	lift()
	frozen.wantRollouts(1)
}

func TestACapOfZeroIsNoCap(t *testing.T) {
	s := newSite(t)
	settings := s.app("settings")
	settings.source("ConfigMap", "$app")
	apps := s.start("--restarts", "--max-concurrent-restarts=0").fleet(11, sharesSettings)
	settings.edit("ConfigMap", "a")
	wantRollouts(1, apps...)
}
