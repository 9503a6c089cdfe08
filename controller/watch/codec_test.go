package watch

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"knockon.dev/knockon/schema"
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
		"a built-in list":        {`{"apiVersion":"v1","kind":"SecretList","metadata":{"continue":"c"},"items":[{"metadata":{"name":"a"}}]}`, &unstructured.UnstructuredList{}, false},
		"a list of null":         {`{"apiVersion":"v1","kind":"SecretList","items":null}`, &unstructured.UnstructuredList{}, false},
		"a list of no objects":   {`{"apiVersion":"v1","kind":"SecretList","items":[1]}`, &unstructured.UnstructuredList{}, false},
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
		for _, lean := range []bool{false, true} {
			got, failed := decode(withDirectJSON(stock, lean))
			if diff := cmp.Diff(want, got); diff != "" || failed != wantFailure {
				t.Errorf("%s, lean %v: failed: %v, want %v (-stock +direct):\n%s", name, lean, failed, wantFailure, diff)
			}
		}
	}
}

const storedBinding = `{"kind":"RoleBinding","apiVersion":"rbac.authorization.k8s.io/v1","metadata":{"name":"atlas-admin","namespace":"atlas",
"uid":"0b9c6f0e-5d0c-4a53-9a41-3f1d7c2e8a10","resourceVersion":"4711","creationTimestamp":"2026-01-02T03:04:05Z","labels":{"knockon.dev/project":"atlas"},
"ownerReferences":[{"apiVersion":"knockon.dev/v1beta1","kind":"ProjectDefinition","name":"atlas","uid":"7e4a1c52-90b3-4f6d-8c27-d5a0e1b94f33"}],
"managedFields":[{"manager":"knockon","operation":"Update","apiVersion":"rbac.authorization.k8s.io/v1","time":"2026-01-02T03:04:05Z","fieldsType":"FieldsV1",
"fieldsV1":{"f:metadata":{"f:labels":{".":{},"f:knockon.dev/project":{}},"f:ownerReferences":{".":{},"k:{\"uid\":\"7e4a1c52-90b3-4f6d-8c27-d5a0e1b94f33\"}":{}}},
"f:roleRef":{},"f:subjects":{}}}]},"subjects":[{"kind":"User","apiGroup":"rbac.authorization.k8s.io","name":"user1"}],
"roleRef":{"apiGroup":"rbac.authorization.k8s.io","kind":"ClusterRole","name":"admin"}}`

func TestAWatchDecodesManagedFieldsOnlyIfItKeepsThem(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", runtime.ContentTypeJSON)
		_, _ = io.WriteString(w, storedBinding)
	}))
	defer server.Close()
	clients, err := NewClients(&rest.Config{Host: server.URL}, server.Client())
	if err != nil {
		t.Fatal(err)
	}
	kind := schema.MustParseKind("RoleBinding")
	resource, _ := schema.Builtin(kind)
	for manager, want := range map[string]int{"": 0, "knockon": 1} {
		w := NewSet(clients, nil).Open(Spec{Kind: kind, Manager: manager})
		w.Offline(resource)
		obj, err := clients.For(w).Resource(resource.GVR()).Namespace("atlas").Get(t.Context(), "atlas-admin", metav1.GetOptions{})
		if err != nil || len(obj.GetManagedFields()) != want {
			t.Errorf("manager %q: got %v and the error %v, want %d managed fields", manager, obj, err, want)
		}
		if live, err := w.Live(t.Context(), "atlas", "atlas-admin"); err != nil || len(live.GetManagedFields()) != 1 {
			t.Errorf("manager %q: a live read gave %v and the error %v, want it whole", manager, live, err)
		}
	}
}

func BenchmarkDecoding(b *testing.B) {
	stock := dynamic.ConfigFor(&rest.Config{}).NegotiatedSerializer
	for name, serializer := range map[string]runtime.NegotiatedSerializer{
		"stock": stock, "whole": withDirectJSON(stock, false), "lean": withDirectJSON(stock, true),
	} {
		b.Run(name, func(b *testing.B) {
			decoder, data := serializer.SupportedMediaTypes()[0].Serializer, []byte(storedBinding)
			b.ReportAllocs()
			for b.Loop() {
				if _, _, err := decoder.Decode(data, nil, nil); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
