package harness

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/util/rand"
)

// ProjectLabel is on every namespace that the operator has made or adopted.
const ProjectLabel = "knockon.dev/project"

// sharedCluster starts the package's cluster on first use. Main sets it.
var sharedCluster func() (*Cluster, error)

// Main runs a package's tests around one shared cluster. Call it from TestMain.
func Main(m *testing.M) { MainWith(m, Options{}) }

// MainWith is [Main] for a cluster with options.
func MainWith(m *testing.M, opts Options) {
	flag.Parse()
	var started *Cluster
	sharedCluster = sync.OnceValues(func() (cluster *Cluster, err error) {
		if started, err = Start(context.Background(), opts); err != nil {
			return nil, err
		}
		return started, dependOnSources(started.root)
	})
	code := m.Run()
	if started != nil {
		if err := started.Stop(); err != nil {
			fmt.Fprintln(os.Stderr, "stop the cluster:", err)
			code = 1
		}
	}
	os.Exit(code)
}

// dependOnSources lists the checkout's folders. "go test" notices, and so does not reuse a
// cached result after a change to the product, which the tests do not import.
func dependOnSources(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		return nil
	})
}

// T is one test's view of the shared cluster, as admin. Its methods fail the test on an
// error; those of Cluster return it.
type T struct {
	Cluster *Cluster

	tb  testing.TB
	ctx context.Context // outlives the test, for the cleanup

	mu        sync.Mutex // guards the rest
	created   []Object
	installs  []*Install
	operators []*Operator
}

// New returns the shared cluster for a test or subtest, and cleans up when that ends.
func New(tb testing.TB) *T {
	tb.Helper()
	if testing.Short() {
		tb.Skip("needs a cluster")
	}
	if sharedCluster == nil {
		tb.Fatal("call harness.Main from TestMain")
	}
	cluster, err := sharedCluster()
	if err != nil {
		tb.Fatalf("start the cluster: %v", err)
	}
	h := &T{Cluster: cluster, tb: tb, ctx: context.WithoutCancel(tb.Context())}
	earlier := h.List("Namespace", "")
	tb.Cleanup(func() {
		if err := h.cleanUp(earlier); err != nil {
			tb.Errorf("clean up: %v", err)
		}
	})
	return h
}

// Must fails the test on an error. It skips it on [ErrUnsupported].
func (h *T) Must(err error) {
	h.tb.Helper()
	if errors.Is(err, ErrUnsupported) {
		h.tb.Skip(err)
	}
	if err != nil {
		h.tb.Fatal(err)
	}
}

// Name returns the prefix with a random ending.
func (h *T) Name(prefix string) string { return prefix + "-" + rand.String(5) }

// RestartAPIServer is [Cluster.RestartAPIServer].
func (h *T) RestartAPIServer() {
	h.tb.Helper()
	h.Must(h.Cluster.RestartAPIServer(h.ctx))
}

// CompactEtcd is [Cluster.CompactEtcd].
func (h *T) CompactEtcd() {
	h.tb.Helper()
	h.Must(h.Cluster.CompactEtcd(h.ctx))
}

// cleanUp stops the operators first, so that none restores what is deleted.
func (h *T) cleanUp(earlierNamespaces []Object) error {
	h.mu.Lock()
	defer h.mu.Unlock()

	var errs []error
	for _, operator := range h.operators {
		errs = append(errs, operator.finish())
	}
	if h.tb.Failed() {
		for _, operator := range h.operators {
			operator.logTail()
		}
	}
	for _, object := range slices.Backward(h.created) {
		errs = append(errs, h.remove(object))
	}
	for _, install := range h.installs {
		errs = append(errs, install.Remove(h.ctx))
	}
	projects, err := h.Cluster.List(h.ctx, "Namespace", "", ProjectLabel)
	for _, project := range projects {
		if !slices.ContainsFunc(earlierNamespaces, func(o Object) bool { return o.GetUID() == project.GetUID() }) {
			errs = append(errs, h.remove(project))
		}
	}
	return errors.Join(append(errs, err)...)
}

// remove deletes an object whatever finalizers it has, and whichever version is now served.
func (h *T) remove(object Object) error {
	kind := object.GroupVersionKind().GroupKind().String()
	live, err := h.Cluster.Get(h.ctx, kind, object.Key())
	if err != nil {
		return ignoreNotFound(err)
	}
	if object.GetKind() == crdKind {
		// An error here means that no version is served, so nothing can be done for them.
		instances, _ := h.Cluster.List(h.ctx, live.GetName(), "")
		for _, instance := range instances {
			if err := h.dropFinalizers(instance); err != nil {
				return err
			}
		}
		return h.Cluster.RemoveCRD(h.ctx, live.GetName())
	}
	if live.GetDeletionTimestamp() == nil {
		if err := ignoreNotFound(h.Cluster.Delete(h.ctx, kind, live.Key())); err != nil {
			return err
		}
	}
	return h.dropFinalizers(live)
}

func (h *T) dropFinalizers(object Object) error {
	if len(object.GetFinalizers()) == 0 {
		return nil
	}
	_, err := h.Cluster.Patch(h.ctx, object.kind(), object.Key(), "metadata: {finalizers: null}")
	return ignoreNotFound(err)
}
