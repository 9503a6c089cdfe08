package watch

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"testing"

	"k8s.io/client-go/rest"

	"knockon.dev/knockon/schema"
)

func TestSharesRevisions(t *testing.T) {
	for name, tc := range map[string]struct {
		deployments []string
		secrets     string
		want        bool
	}{
		"a quiet etcd":                  {[]string{"100", "100"}, "100", true},
		"a busy etcd":                   {[]string{"98", "103"}, "99", true},
		"a second etcd that is behind":  {[]string{"100", "103"}, "7", false},
		"a second etcd that is ahead":   {[]string{"100", "103"}, "5000", false},
		"versions that are not numbers": {[]string{"100", "103"}, "abc", false},
	} {
		t.Run(name, func(t *testing.T) {
			answers := map[string][]string{"deployments": tc.deployments, "secrets": {tc.secrets}}
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				resource := path.Base(r.URL.Path)
				w.Header().Set("Content-Type", "application/json")
				_, _ = fmt.Fprintf(w, `{"apiVersion":"meta.k8s.io/v1","kind":"PartialObjectMetadataList","metadata":{"resourceVersion":%q}}`, answers[resource][0])
				answers[resource] = answers[resource][1:]
			}))
			defer server.Close()
			clients, err := NewClients(&rest.Config{Host: server.URL}, server.Client())
			if err != nil {
				t.Fatal(err)
			}
			open := func(kind string) *Watch {
				w := NewSet(clients, nil).Open(Spec{Kind: schema.MustParseKind(kind)})
				resource, _ := schema.Builtin(w.spec.Kind)
				w.Offline(resource)
				return w
			}
			if got, err := open("Deployment").SharesRevisions(t.Context(), open("Secret")); got != tc.want || err != nil {
				t.Errorf("got %t and %v, want %t", got, err, tc.want)
			}
		})
	}
}
