package watch

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"knockon.dev/knockon/schema"
)

// metadataPage keeps a page small even if each object carries a copy of itself in an annotation.
const metadataPage = 100

func (s Spec) narrow(sh *shard, options *metav1.ListOptions) {
	options.LabelSelector = s.Labels
	if sh.name != "" {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", sh.name).String()
	}
}

// eachListed visits the objects of a shard as the server has them now: whole, or else their metadata.
func (w *Watch) eachListed(ctx context.Context, resource schema.Resource, sh *shard, content Content, visit func(runtime.Object) error) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		if content == Whole {
			return w.set.clients.For(w).Resource(resource.GVR()).Namespace(sh.namespace).List(ctx, options)
		}
		return w.set.clients.Metadata.Resource(resource.GVR()).Namespace(sh.namespace).List(ctx, options)
	})
	if content != Whole {
		pages.PageSize, pages.PageBufferSize = metadataPage, 1
	}
	var options metav1.ListOptions
	w.spec.narrow(sh, &options)
	return pages.EachListItemWithAlloc(ctx, options, visit)
}
