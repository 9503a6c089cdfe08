package watch

import (
	"net/http"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	apischema "k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// newDynamicClient is the usual one, but for decoding each object once. The
// stock decoder parses an event five times, mostly to find out its type, and
// that is the largest cost that the operator adds to a fan-out.
func newDynamicClient(config *rest.Config, transport *http.Client) (dynamic.Interface, error) {
	config = dynamic.ConfigFor(config)
	config.NegotiatedSerializer = withDirectDecoding(config.NegotiatedSerializer)
	client, err := rest.UnversionedRESTClientForConfigAndClient(config, transport)
	if err != nil {
		return nil, err
	}
	return dynamic.New(client), nil
}

type negotiated struct {
	runtime.NegotiatedSerializer
	mediaTypes []runtime.SerializerInfo
}

func (n negotiated) SupportedMediaTypes() []runtime.SerializerInfo { return n.mediaTypes }

func withDirectDecoding(stock runtime.NegotiatedSerializer) runtime.NegotiatedSerializer {
	mediaTypes := slices.Clone(stock.SupportedMediaTypes())
	for i, info := range mediaTypes {
		if info.MediaType == runtime.ContentTypeJSON {
			stream := *info.StreamSerializer
			stream.Serializer = directJSON{stream.Serializer}
			mediaTypes[i].Serializer, mediaTypes[i].StreamSerializer = directJSON{info.Serializer}, &stream
		}
	}
	return negotiated{NegotiatedSerializer: stock, mediaTypes: mediaTypes}
}

// directJSON decodes events and single objects, and leaves all else, errors too, to the stock serializer.
type directJSON struct{ runtime.Serializer }

func (d directJSON) Decode(data []byte, defaults *apischema.GroupVersionKind, into runtime.Object) (runtime.Object, *apischema.GroupVersionKind, error) {
	switch target := into.(type) {
	case *metav1.WatchEvent:
		if utiljson.Unmarshal(data, target) == nil {
			return target, defaults, nil
		}
	case nil, *unstructured.Unstructured:
		obj, _ := into.(*unstructured.Unstructured)
		if obj == nil {
			obj = &unstructured.Unstructured{}
		}
		var content map[string]any
		if utiljson.Unmarshal(data, &content) == nil && content["kind"] != nil && content["kind"] != "Status" {
			obj.Object = content
			return obj, new(obj.GroupVersionKind()), nil
		}
	}
	return d.Serializer.Decode(data, defaults, into)
}
