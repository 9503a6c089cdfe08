package watch

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/metadata"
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

// listMetadata returns a whole, consistent list, whatever paging or resource version options
// asks for. It slims each page, as an informer's transform runs only once all are in memory.
func listMetadata(ctx context.Context, client metadata.ResourceInterface, options metav1.ListOptions) (runtime.Object, error) {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page, err := client.List(ctx, options)
		if err != nil {
			return nil, err
		}
		for i := range page.Items {
			dropLargeMetadata(&page.Items[i])
		}
		return page, nil
	})
	options = metav1.ListOptions{LabelSelector: options.LabelSelector, FieldSelector: options.FieldSelector, Limit: metadataPage}

	// After an expired continue token, page once more before asking for everything in one piece.
	pages.FullListIfExpired = false
	list, _, err := pages.ListWithAlloc(ctx, options)
	if apierrors.IsResourceExpired(err) {
		pages.FullListIfExpired = true
		list, _, err = pages.ListWithAlloc(ctx, options)
	}
	return list, err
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
