package watch

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

func TestDirectDecodingAgreesWithTheStockDecoder(t *testing.T) {
	stock := dynamic.ConfigFor(&rest.Config{}).NegotiatedSerializer
	const object = `{"apiVersion":"v1","kind":"ResourceQuota","metadata":{"name":"é"},"spec":{"n":9007199254740993,"f":0.5,"none":null,"list":[1,"a"]}}`
	const status = `{"apiVersion":"v1","kind":"Status","status":"Failure","code":410,"reason":"Expired"}`
	for name, c := range map[string]struct {
		data   string
		into   runtime.Object
		stream bool
	}{
		"an event":               {`{"type":"ADDED","object":` + object + `}`, &metav1.WatchEvent{}, true},
		"a broken event":         {`{"type":`, &metav1.WatchEvent{}, true},
		"the object in an event": {object, nil, false},
		"an error in an event":   {status, nil, false},
		"an answer":              {object, &unstructured.Unstructured{}, false},
		"a list":                 {`{"apiVersion":"v1","kind":"ResourceQuotaList","items":[` + object + `]}`, &unstructured.UnstructuredList{}, false},
		"no kind":                {`{"metadata":{}}`, nil, false},
		"no JSON":                {`<html>`, &unstructured.Unstructured{}, false},
	} {
		decode := func(with runtime.NegotiatedSerializer) (runtime.Object, bool) {
			info, into := with.SupportedMediaTypes()[0], c.into
			if into != nil {
				into = into.DeepCopyObject()
			}
			if c.stream {
				info.Serializer = info.StreamSerializer.Serializer
			}
			obj, _, err := info.Serializer.Decode([]byte(c.data), nil, into)
			return obj, err != nil
		}
		want, wantFailure := decode(stock)
		got, failed := decode(withDirectDecoding(stock))
		if diff := cmp.Diff(want, got); diff != "" || failed != wantFailure {
			t.Errorf("%s: failed: %v, want %v (-stock +direct):\n%s", name, failed, wantFailure, diff)
		}
	}
}
