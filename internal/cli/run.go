package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	apischema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/metrics"
	"knockon.dev/knockon/controller/write"
	"knockon.dev/knockon/internal/leader"
)

// drainTime is how long passes that have begun get to finish, once told to stop.
const drainTime = 2 * time.Second

// dialTimeout is client-go's own default.
const dialTimeout = 30 * time.Second

var namespaces = apischema.GroupVersionResource{Version: "v1", Resource: "namespaces"}

var errNothingToDo = errors.New("nothing to do: projects are off, and there is no --config, --trigger or --restarts")

func runCommand() *cobra.Command {
	return withConfig(&cobra.Command{
		Use:   "run",
		Short: "Run the operator",
		Args:  cobra.NoArgs,
	}, func(cmd *cobra.Command, _ []string, c *config) error { return c.run(cmd.Context()) })
}

// run returns once stopping has ended and the workers have finished.
func (c *config) run(stopping context.Context) error {
	klog.SetLogger(c.log.WithName("client-go"))
	if os.Getenv("GOGC") == "" {
		paceGC(stopping)
	}
	// Watches and probes outlast the workers.
	ctx, cancel := context.WithCancel(logr.NewContext(context.WithoutCancel(stopping), c.log))
	var background sync.WaitGroup
	defer background.Wait()
	defer cancel()

	m := metrics.New()
	config, err := c.restConfig()
	if err != nil {
		return err
	}
	config.Wrap(m.CountRequests)
	engine, election, err := c.assemble(ctx, config, m)
	if err != nil {
		return err
	}
	if len(engine.Watches.All()) == 0 {
		return usageError{errNothingToDo}
	}
	if err := c.serve(ctx, &background, engine); err != nil {
		return err
	}
	c.log.Info("Starting", "version", currentVersion(), "server", config.Host)
	background.Go(func() { engine.Watches.Run(ctx) })

	lead := func(leading context.Context) {
		m.Leader.Set(1)
		defer m.Leader.Set(0)
		reconcile(leading, stopping, engine, c.flags.workers)
	}
	if election == nil {
		lead(ctx)
	} else if err := election.Run(ctx, stopping.Done(), lead); err != nil {
		return err
	}
	c.log.Info("Stopped")
	return nil
}

// assemble builds the engine on a real cluster. The election is nil without --leader-elect.
func (c *config) assemble(ctx context.Context, config *rest.Config, m *metrics.Metrics) (*controller.Engine, *leader.Election, error) {
	clients, err := newClients(config)
	if err != nil {
		return nil, nil, err
	}
	c.digestKey.EnsureNamespace = func(ctx context.Context) error {
		return createNamespace(ctx, clients.Dynamic, c.flags.stateNamespace)
	}

	// A dialer of its own gives the writes their own connection. On a shared one, a watch
	// waits behind the answers to a fan-out, until the server ends it as too slow.
	forWrites := rest.CopyConfig(config)
	forWrites.Dial = (&net.Dialer{Timeout: dialTimeout, KeepAlive: dialTimeout}).DialContext

	var election *leader.Election
	if c.flags.leaderElect {
		if election, err = leader.New(config, c.flags.stateNamespace, c.flags.name, c.digestKey.EnsureNamespace); err != nil {
			return nil, nil, err
		}
		forWrites.Wrap(election.Fence)
	}
	writer, err := newWriter(ctx, forWrites, c.flags.name)
	if err != nil {
		return nil, nil, err
	}
	return c.newEngine(clients, writer, m), election, nil
}

func newWriter(ctx context.Context, config *rest.Config, name string) (*write.Client, error) {
	clients, err := newClients(config)
	if err != nil {
		return nil, err
	}
	writer := write.NewClient(clients, name)
	return writer, writer.SendEvents(ctx, config)
}

// reconcile works until leading ends, which cuts requests short, or stopping does, which lets them finish.
func reconcile(leading, stopping context.Context, engine *controller.Engine, workers int) {
	ctx, abort := context.WithCancel(leading)
	defer abort()
	stop, halt := context.WithCancel(ctx)
	defer halt()
	defer context.AfterFunc(stopping, func() {
		halt()
		time.AfterFunc(drainTime, abort)
	})()
	engine.Run(ctx, stop.Done(), workers)
}

// createNamespace serves an operator run by hand. The manifests bring the namespace, and grant no right to make it.
func createNamespace(ctx context.Context, client dynamic.Interface, name string) error {
	namespace := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": name}}}
	_, err := client.Resource(namespaces).Create(ctx, namespace, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("the state namespace %s does not exist; create it, or give --state-namespace: %w", name, err)
	}
	return nil
}
