package cli

import (
	"errors"
	"fmt"

	"k8s.io/client-go/discovery"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // the credential plugins that kubectl has
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/flowcontrol"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/metrics"
	"knockon.dev/knockon/controller/project"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/controller/write"
	"knockon.dev/knockon/internal/action"
	"knockon.dev/knockon/internal/action/templates"
	"knockon.dev/knockon/internal/action/touch"
)

// allActions is the one list of what an entry of the watches file can ask for.
func (c *config) allActions() []action.Action {
	return []action.Action{
		templates.Action{HasFile: c.flags.configPath != "", PruneKinds: c.pruneKinds},
		touch.Action{Key: &c.digestKey, Limit: c.flags.triggerLimit},
		&c.restart,
	}
}

// newEngine wires up the reconcilers that the config asks for. Every command
// goes through it, so all of them see the same operator. Clients is nil when
// there is no cluster.
func (c *config) newEngine(clients *watch.Clients, writer *write.Client, m *metrics.Metrics) *controller.Engine {
	engine := controller.New(c.engine, clients, writer, m)
	if c.projects {
		project.Add(engine, c.project)
	}
	for _, a := range c.actions {
		a.Add(engine, c.entries)
	}
	return engine
}

// kubeconfig finds the cluster as kubectl does, and else from inside a pod.
func (c *config) kubeconfig() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = c.flags.kubeconfig
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: c.flags.context})
}

var errNoCluster = errors.New("no cluster is configured; set KUBECONFIG, or give --kubeconfig")

func (c *config) restConfig() (*rest.Config, error) {
	config, err := c.kubeconfig().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errNoCluster
	} else if err != nil {
		return nil, usageError{fmt.Errorf("reading the kubeconfig: %w", err)}
	}
	config.UserAgent = "knockon/" + currentVersion()
	config.WarningHandler = &onceWarner{log: c.log}
	// The default of five a second would stretch a fan-out to minutes.
	config.QPS = -1
	if qps := c.flags.qps; qps > 0 {
		config.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(qps, max(1, int(qps)))
	}
	return config, nil
}

// connect returns clients for the commands that only read.
func (c *config) connect() (*watch.Clients, error) {
	config, err := c.restConfig()
	if err != nil {
		return nil, err
	}
	return newClients(config)
}

// serverClient returns a client for the paths that belong to no API group.
func (c *config) serverClient() (rest.Interface, error) {
	config, err := c.restConfig()
	if err != nil {
		return nil, err
	}
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", config.Host, err)
	}
	return client.RESTClient(), nil
}

func newClients(config *rest.Config) (*watch.Clients, error) {
	transport, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", config.Host, err)
	}
	return watch.NewClients(config, transport)
}
