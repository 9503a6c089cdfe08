package touch

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/action/record"
	"knockon.dev/knockon/schema"
)

func TestWhatCountsAsAChangeForATouch(t *testing.T) {
	const before = `{metadata: {uid: a, resourceVersion: "1"}, spec: {host: one, port: 1}}`
	toucher := &toucher{extraKeys: []string{"force-sync"}}
	w := watch.NewSet(nil, nil).Open(watch.Spec{})
	for _, tc := range []struct {
		name   string
		fields []string
		after  string
		want   string
	}{
		{"a followed field", []string{"spec.host", "spec.port"}, `{metadata: {uid: a}, spec: {host: two, port: 1}}`, "spec.host changed"},
		{"two of them", []string{"spec.host", "spec.port"}, `{metadata: {uid: a}}`, "spec.host, spec.port changed"},
		{"a number that became text", []string{"spec.port"}, `{metadata: {uid: a}, spec: {port: "1"}}`, "spec.port changed"},
		{"another field", []string{"spec.port"}, `{metadata: {uid: a}, spec: {host: two, port: 1}}`, ""},
		{"another object of the same name", []string{"spec.host"}, `{metadata: {uid: b}, spec: {host: one}}`, "created again"},
		{"by default, not status or metadata", nil, `{metadata: {uid: a, labels: {a: b}}, spec: {host: one, port: 1}, status: {up: true}}`, ""},
		{"by default, all else", nil, `{metadata: {uid: a}, spec: {host: one, port: 1}, data: {a: b}}`, "content changed"},
		{"somebody's annotation", []string{"metadata"}, `{metadata: {uid: a, annotations: {note: hello}}}`, "metadata changed"},
		{"no stamp of any install", []string{"metadata", "spec"}, `{
			metadata: {uid: a, resourceVersion: "2", labels: {knockon.dev/restart-record.other: x},
				annotations: {knockon.dev/triggered-at: x, knockon.dev/triggered-by: x, knockon.dev/touch-record.knockon: x, force-sync: x}},
			spec: {host: one, port: 1, template: {metadata: {annotations: {knockon.dev/restarted-at: x}}}}}`, ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			s := record.Source{Watch: w, Fields: []schema.Path{schema.Content}}
			if tc.fields != nil {
				s.Fields = nil
			}
			for _, field := range tc.fields {
				s.Fields = append(s.Fields, schema.MustParsePath(field))
			}
			digestOf := func(text string) string {
				obj := &unstructured.Unstructured{}
				if err := yaml.Unmarshal([]byte(text), &obj.Object); err != nil {
					t.Fatal(err)
				}
				return toucher.Digest(s, nil, obj)
			}
			var got string
			if was, is := digestOf(before), digestOf(tc.after); was != is {
				got = toucher.Describe(s, was, is)
			}
			if got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}
