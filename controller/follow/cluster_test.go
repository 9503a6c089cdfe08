package follow_test

import (
	"context"
	"errors"
	"fmt"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"

	"knockon.dev/knockon/controller/follow"
	"knockon.dev/knockon/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

var (
	secrets    = schema.GroupVersionKind{Kind: "Secret"}
	accounts   = schema.GroupVersionKind{Version: "v1", Kind: "ServiceAccount"}
	namespaces = schema.GroupVersionKind{Version: "v1", Kind: "Namespace"}
)

const tier = "metadata.labels.tier"

// A pass reads something and describes it.
type pass func(*follow.Reader) (string, error)

// get describes an object by one string field.
func get(gvk schema.GroupVersionKind, namespace, name, field string) pass {
	return func(r *follow.Reader) (string, error) {
		obj, err := r.Get(gvk, namespace, name, field)
		if obj == nil {
			return "absent", err
		}
		value, _, err := unstructured.NestedString(obj.Object, strings.Split(field, ".")...)
		clear(obj.Object) // which must not reach the cache
		return value, err
	}
}

// list describes objects by their names.
func list(gvk schema.GroupVersionKind, namespace string, selector labels.Selector) pass {
	return func(r *follow.Reader) (string, error) {
		found, err := r.List(gvk, namespace, selector, tier)
		var names []string
		for _, obj := range found {
			names = append(names, obj.GetName())
			clear(obj.Object)
		}
		return fmt.Sprint(names), err
	}
}

// A controller runs a key's pass when it is set, and after that only when the Tracker queues the key.
type controller struct {
	*follow.Tracker[string]
	t     *testing.T
	h     *harness.T
	queue workqueue.TypedRateLimitingInterface[string]

	mu      sync.Mutex // guards the rest
	passes  map[string]pass
	results map[string][]string
	log     strings.Builder
}

func newController(t *testing.T, h *harness.T, config *rest.Config, workers int, options ...follow.Option) *controller {
	tracker, err := follow.New[string](config, options...)
	h.Must(err)
	c := &controller{Tracker: tracker, t: t, h: h, queue: newQueue(t), passes: map[string]pass{}, results: map[string][]string{}}
	for range workers {
		go func() {
			for key, done := c.queue.Get(); !done; key, done = c.queue.Get() {
				c.reconcile(key)
				c.queue.Done(key)
			}
		}()
	}
	return c
}

func (c *controller) start(ctx context.Context) *controller {
	c.h.Must(c.Start(logr.NewContext(ctx, funcr.New(func(_, line string) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.log.WriteString(line + "\n")
	}, funcr.Options{})), c.queue))
	return c
}

func (c *controller) reconcile(key string) {
	c.mu.Lock()
	read := c.passes[key]
	c.mu.Unlock()
	var result string
	err := c.Track(key, func(r *follow.Reader) (err error) {
		result, err = read(r)
		return err
	})
	if follow.IsUnknown(err) {
		result = "unknown: " + err.Error()
	} else if err != nil {
		result = "error: " + err.Error()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.results[key] = append(c.results[key], result)
}

func (c *controller) set(key string, read pass) {
	c.mu.Lock()
	c.passes[key] = read
	c.mu.Unlock()
	c.queue.Add(key)
}

func (c *controller) history(key string) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.results[key])
}

// wait returns once the key's last result has all these parts.
func (c *controller) wait(key string, parts ...string) {
	c.t.Helper()
	c.h.Eventually(func() error {
		got := c.history(key)
		if len(got) == 0 || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(got[len(got)-1], part) }) {
			return fmt.Errorf("%s has seen %q, want %q last", key, got, parts)
		}
		return nil
	})
}

func (c *controller) waitLog(part string) {
	c.t.Helper()
	c.h.Eventually(func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		if !strings.Contains(c.log.String(), part) {
			return fmt.Errorf("no %q in the log:\n%s", part, &c.log)
		}
		return nil
	})
}

func putAccount(h *harness.T, namespace, name, tier string) {
	h.Applyf(`{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: %s, name: %s, labels: {tier: %s}}}`, namespace, name, tier)
}

func TestWhatAPassReadsIsWhatQueuesItsKey(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	ns := h.Namespace("reads")
	c := newController(t, h, h.Cluster.Config, 1)
	putAccount(h, ns, "ann", "gold")
	c.set("key", get(accounts, ns, "ann", tier))
	c.wait("key", "unknown")
	c.start(t.Context()).wait("key", "gold")

	// One watch and one worker keep the order, so the marker's pass follows all that were due.
	c.set("marker", get(accounts, ns, "marker", tier))
	settle := func() int {
		value := h.Name("mark")
		putAccount(h, ns, "marker", value)
		c.wait("marker", value)
		return len(c.history("key"))
	}
	expectPasses := func(want int, after string, change func()) {
		t.Helper()
		before := settle()
		change()
		if got := settle() - before; got != want {
			t.Errorf("%d passes after %s, want %d: %q", got, after, want, c.history("key"))
		}
	}
	expectPasses(0, "an unread field", func() { h.Patch("ServiceAccount", ns+"/ann", `metadata: {labels: {other: x}}`) })
	expectPasses(1, "the field that was read", func() { putAccount(h, ns, "ann", "silver") })

	c.set("key", func(*follow.Reader) (string, error) { return "", errors.New("failed early") })
	c.wait("key", "failed early")
	expectPasses(1, "what was read before a failed pass", func() { putAccount(h, ns, "ann", "gold") })

	c.set("key", list(accounts, ns, labels.SelectorFromSet(labels.Set{"tier": "bronze"})))
	c.wait("key", "[]")
	expectPasses(0, "what is no longer read", func() { putAccount(h, ns, "ann", "silver") })
	expectPasses(1, "a new match", func() { putAccount(h, ns, "ann", "bronze") })
	c.wait("key", "[ann]")
	c.set("again", get(accounts, ns, "ann", tier))
	c.wait("again", "bronze")
	expectPasses(1, "a deletion", func() { h.Delete("ServiceAccount", ns+"/ann") })
	c.wait("again", "absent")

	c.Forget("key")
	expectPasses(0, "Forget", func() { putAccount(h, ns, "bob", "bronze") })
}

func TestScopes(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	inside, outside := h.Namespace("inside"), h.Namespace("outside")
	putAccount(h, inside, "ann", "scoped")
	putAccount(h, outside, "bob", "scoped")
	c := newController(t, h, h.Cluster.Config, 4, follow.WithNamespaces(inside)).start(t.Context())

	c.set("all", list(accounts, "", labels.SelectorFromSet(labels.Set{"tier": "scoped"})))
	c.set("outside", get(accounts, outside, "bob", tier))
	c.set("nowhere", get(accounts, "", "ann", tier))
	c.set("cluster-scoped", get(namespaces, "ignored", outside, "metadata.name"))
	c.set("cluster-scoped list", list(namespaces, "ignored", labels.SelectorFromSet(labels.Set{"tier": outside})))
	c.wait("all", "[ann]")
	c.wait("outside", "error", "WithNamespaces")
	c.wait("nowhere", "error", "needs a namespace")
	c.wait("cluster-scoped", outside)
	c.wait("cluster-scoped list", "[]")
	h.Patchf("Namespace", outside, `metadata: {labels: {tier: %s}}`, outside)
	c.wait("cluster-scoped list", outside)
}

func TestVersionsOfALateKind(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	c := newController(t, h, h.Cluster.Config, 4).start(t.Context())
	for _, version := range []string{"", "v1", "v2", "v3"} {
		c.set("at "+version, get(schema.GroupVersionKind{Group: "example.com", Version: version, Kind: "Widget"}, "", "one", "apiVersion"))
	}
	c.wait("at ", "unknown", "install its CRD")
	serve := func(v2 bool) {
		h.Applyf(`
			apiVersion: apiextensions.k8s.io/v1
			kind: CustomResourceDefinition
			metadata: {name: widgets.example.com}
			spec:
			  group: example.com
			  scope: Cluster
			  names: {kind: Widget, plural: widgets}
			  versions:
			  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
			  - {name: v2, served: %t, storage: false, schema: {openAPIV3Schema: {type: object}}}`, v2)
	}
	serve(false)
	h.Apply(`{apiVersion: example.com/v1, kind: Widget, metadata: {name: one}}`)
	c.wait("at ", "example.com/v1")
	serve(true)
	c.wait("at ", "example.com/v2")
	c.wait("at v1", "example.com/v1")
	c.wait("at v2", "example.com/v2")
	c.wait("at v3", "unknown", "only as example.com/v2, example.com/v1")
}

func TestRightsInOneNamespaceAreEnough(t *testing.T) {
	t.Parallel()
	h := harness.New(t)
	mine, theirs, nothing := h.Namespace("mine"), h.Namespace("theirs"), h.Name("nothing")
	h.Applyf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %s}}`, nothing)
	user := h.User(nothing)
	grant := func(verbs string) {
		h.Applyf(`
			apiVersion: rbac.authorization.k8s.io/v1
			kind: Role
			metadata: {namespace: %[1]s, name: reader}
			rules: [{apiGroups: [""], resources: [secrets], verbs: [%[2]s]}]
			---
			apiVersion: rbac.authorization.k8s.io/v1
			kind: RoleBinding
			metadata: {namespace: %[1]s, name: reader}
			roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}
			subjects: [{kind: User, name: %[3]q}]`, mine, verbs, user.Username)
	}
	put := func(name, base64 string) {
		h.Applyf(`{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: %s}, data: {key: %s}}`, mine, name, base64)
	}
	put("token", "b25l")
	put("unread", "b25l")
	mark := h.Mark()
	c := newController(t, h, user.Config, 4).start(t.Context())
	c.set("mine", get(secrets, mine, "token", "data.key"))
	c.set("theirs", get(secrets, theirs, "token", "data.key"))
	c.wait("mine", "unknown", "forbidden", "a Role in "+mine)
	grant("list, watch")
	c.wait("mine", "unknown", "cannot get")
	grant("list, watch, get")
	c.wait("mine", "b25l")
	put("token", "dHdv")
	c.wait("mine", "dHdv")
	c.wait("theirs", "unknown", "forbidden")
	if fetched := h.Since(mark, user.Username).Named("unread"); len(fetched) > 0 {
		t.Errorf("a Secret that nobody read was fetched:\n%s", fetched)
	}

	// Two namespaces have their own watch already, so only 14 of these get one.
	for i := range 14 {
		c.set("next", get(secrets, fmt.Sprint("other-", i), "token", "data.key"))
		c.wait("next", fmt.Sprint("a Role in other-", i))
	}
	c.set("next", get(secrets, "one-too-many", "token", "data.key"))
	c.wait("next", "unknown", "a ClusterRole")
}

// It is not parallel, so that every watch in the process is its own.
func TestWatchesCloseWhenUnusedAndWithTheContext(t *testing.T) {
	h := harness.New(t)
	ns := h.Namespace("idle")
	putAccount(h, ns, "ann", "gold")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	c := newController(t, h, h.Cluster.Config, 4, follow.WithIdleTimeout(200*time.Millisecond)).start(ctx)
	c.set("stays", get(namespaces, "", ns, tier))
	c.set("goes", get(accounts, ns, "ann", tier))
	c.wait("goes", "gold")
	c.set("goes", func(*follow.Reader) (string, error) { return "nothing", nil })
	c.waitLog(`"Closing an unused watch" "kind"="v1/ServiceAccount"`)

	putAccount(h, ns, "ann", "silver")
	c.set("goes", get(accounts, ns, "ann", tier))
	c.wait("goes", "silver")
	h.Patch("Namespace", ns, `metadata: {labels: {tier: bronze}}`)
	c.wait("stays", "bronze")
	c.mu.Lock()
	if log := c.log.String(); strings.Contains(log, `unused watch" "kind"="v1/Namespace"`) {
		t.Errorf("a watch closed while a key depended on it:\n%s", log)
	}
	c.mu.Unlock()

	stop()
	c.queue.Add("stays")
	c.wait("stays", "unknown", "stopped")
	h.Eventually(func() error {
		var stacks strings.Builder
		_ = pprof.Lookup("goroutine").WriteTo(&stacks, 1)
		if all := stacks.String(); strings.Contains(all, "controller/watch") || strings.Contains(all, "client-go/tools/cache") {
			return fmt.Errorf("goroutines are left:\n%s", all)
		}
		return nil
	})
}
