package watch

import (
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	apischema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

// newDynamicClient is the usual one, but for its JSON decoder. The stock one parses an event
// five times, mostly to find out its type. A lean client also skips managedFields, which are half
// of a small object. By BenchmarkDecoding that takes under a third of the CPU time, which saves
// more than 5% of all that the operator uses while it provisions.
func newDynamicClient(config *rest.Config, transport *http.Client, lean bool) (dynamic.Interface, error) {
	config = dynamic.ConfigFor(config)
	config.NegotiatedSerializer = withDirectJSON(config.NegotiatedSerializer, lean)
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

func withDirectJSON(stock runtime.NegotiatedSerializer, lean bool) runtime.NegotiatedSerializer {
	mediaTypes := slices.Clone(stock.SupportedMediaTypes())
	for i, info := range mediaTypes {
		if info.MediaType == runtime.ContentTypeJSON {
			stream := *info.StreamSerializer
			stream.Serializer = directJSON{stream.Serializer, lean}
			mediaTypes[i].Serializer, mediaTypes[i].StreamSerializer = directJSON{info.Serializer, lean}, &stream
		}
	}
	return negotiated{NegotiatedSerializer: stock, mediaTypes: mediaTypes}
}

// directJSON decodes events, objects and lists, and leaves all else, errors too, to the stock serializer.
type directJSON struct {
	runtime.Serializer
	lean bool
}

func (d directJSON) Decode(data []byte, defaults *apischema.GroupVersionKind, into runtime.Object) (runtime.Object, *apischema.GroupVersionKind, error) {
	switch target := into.(type) {
	case *metav1.WatchEvent:
		if json.Unmarshal(data, target, lenient) == nil {
			return target, defaults, nil
		}
	case nil:
		if obj := d.parse(data, inObject); obj != nil {
			return obj, new(obj.GroupVersionKind()), nil
		}
	case *unstructured.Unstructured:
		if obj := d.parse(data, inObject); obj != nil {
			*target = *obj
			return target, new(obj.GroupVersionKind()), nil
		}
	case *unstructured.UnstructuredList:
		if obj := d.parse(data, inList); obj != nil && fillList(target, obj) {
			return target, new(obj.GroupVersionKind()), nil
		}
	}
	return d.Serializer.Decode(data, defaults, into)
}

// parse returns nil for what is the stock serializer's to read or to refuse.
func (d directJSON) parse(data []byte, at place) *unstructured.Unstructured {
	if !d.lean {
		at = elsewhere
	}
	content, err := parseObject(data, at)
	obj := &unstructured.Unstructured{Object: content}
	if kind := obj.GetKind(); err != nil || kind == "" || kind == "Status" {
		return nil
	}
	return obj
}

func fillList(list *unstructured.UnstructuredList, from *unstructured.Unstructured) bool {
	parsed, err := from.ToList()
	if err != nil || !from.IsList() {
		return false
	}
	delete(parsed.Object, "items")
	for i := range parsed.Items {
		// The items of a built-in kind come without their type.
		if item := &parsed.Items[i]; item.GetKind() == "" && item.GetAPIVersion() == "" {
			item.SetKind(strings.TrimSuffix(from.GetKind(), "List"))
			item.SetAPIVersion(from.GetAPIVersion())
		}
	}
	*list = *parsed
	return true
}
