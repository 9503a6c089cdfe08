package watch

import (
	"cmp"
	"fmt"
	"net/http"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
)

// Clients is one connection to an API server.
type Clients struct {
	Dynamic  dynamic.Interface
	Metadata metadata.Interface

	discovery *discovery.DiscoveryClient
	// lean is Dynamic, but its answers have no managedFields.
	lean dynamic.Interface
}

// NewClients connects lazily; it sends nothing.
func NewClients(config *rest.Config, transport *http.Client) (*Clients, error) {
	timed := *cmp.Or(transport, http.DefaultClient)
	timed.Transport = outageTransport{next: cmp.Or(timed.Transport, http.DefaultTransport)}
	transport = &timed

	dynamicClient, err := newDynamicClient(config, transport, false)
	if err != nil {
		return nil, fmt.Errorf("dynamic client: %w", err)
	}
	leanClient, err := newDynamicClient(config, transport, true)
	if err != nil {
		return nil, fmt.Errorf("dynamic client: %w", err)
	}
	metadataClient, err := metadata.NewForConfigAndClient(config, transport)
	if err != nil {
		return nil, fmt.Errorf("metadata client: %w", err)
	}
	discoveryClient, err := discovery.NewDiscoveryClientForConfigAndClient(config, transport)
	if err != nil {
		return nil, fmt.Errorf("discovery client: %w", err)
	}
	return &Clients{Dynamic: dynamicClient, Metadata: metadataClient, discovery: discoveryClient, lean: leanClient}, nil
}

// For returns the client for objects on their way into w's cache. It decodes
// managedFields only if that cache keeps them.
func (c *Clients) For(w *Watch) dynamic.Interface {
	if w.spec.Manager == "" {
		return c.lean
	}
	return c.Dynamic
}
