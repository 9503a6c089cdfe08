// Package action is the seam between the commands and what an entry of the watches file can ask for.
// Each action is a package below this one, and internal/cli lists them.
package action

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/internal/rights"
	"knockon.dev/knockon/schema/watches"
)

// An Action is one thing that the operator can do for an object. It is given all entries, and picks its own.
type Action interface {
	// Keys are its keys in an entry of the watches file.
	Keys() []watches.Key
	// Add opens its watches, and gives the engine its reconcilers.
	Add(engine *controller.Engine, entries []*watches.Entry)
	// Rights adds the RBAC that it needs beyond what its watches declare. It is called after Add.
	Rights(ctx context.Context, b *rights.Builder, engine *controller.Engine, entries []*watches.Entry)
	// Explain says for `why` what it last did to obj, or "" if obj shows nothing of that.
	Explain(obj *unstructured.Unstructured) string
}

// Load reads a watches file whose entries may use the keys of these actions.
func Load(path string, actions []Action) (*watches.File, error) {
	var keys []watches.Key
	for _, a := range actions {
		keys = append(keys, a.Keys()...)
	}
	return watches.LoadWith(path, keys...)
}
