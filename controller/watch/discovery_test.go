package watch

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"knockon.dev/knockon/schema"
)

const (
	down = "down"

	twoVersions = `{"versions": [{"version": "v1beta1"}, {"version": "v1"}], "preferredVersion": {"version": "v1"}}`
	people      = `{"resources": [
		{"name": "people", "kind": "Person", "shortNames": ["ppl"], "namespaced": true, "verbs": ["create", "deletecollection"]},
		{"name": "people/status", "kind": "Person"}]}`
)

// serving connects to a server that has these pages under /apis/example.com.
func serving(t *testing.T, pages map[string]string) *Clients {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch page := pages[strings.TrimPrefix(r.URL.Path, "/apis/example.com")]; page {
		case "":
			http.NotFound(w, r)
		case down:
			http.Error(w, "no endpoints", http.StatusServiceUnavailable)
		default:
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, page)
		}
	}))
	t.Cleanup(server.Close)
	clients, err := NewClients(&rest.Config{Host: server.URL}, server.Client())
	if err != nil {
		t.Fatal(err)
	}
	return clients
}

func TestDiscoveryTellsAbsentFromUnknown(t *testing.T) {
	for _, tc := range []struct {
		name, kind string
		pages      map[string]string
		versions   []string
		state      State
	}{
		{"the preferred version comes first", "Person.example.com", map[string]string{"": twoVersions, "/v1": people, "/v1beta1": people}, []string{"v1", "v1beta1"}, ""},
		{"a short name will do", "ppl.example.com", map[string]string{"": twoVersions, "/v1beta1": people}, []string{"v1beta1"}, ""},
		{"no such group", "Person.example.com", nil, nil, Absent},
		{"no such kind in the group", "Robot.example.com", map[string]string{"": twoVersions, "/v1": people}, nil, Absent},
		{"the group is down", "Person.example.com", map[string]string{"": down}, nil, Failing},
		{"one version is down", "Person.example.com", map[string]string{"": twoVersions, "/v1": down, "/v1beta1": people}, nil, Failing},
		{"another version than the named one is down", "Person.v1beta1.example.com", map[string]string{"": twoVersions, "/v1": down, "/v1beta1": people}, []string{"v1beta1"}, ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			spec := Spec{Kind: schema.MustParseKind(tc.kind)}
			resources, err := serving(t, tc.pages).Discover(t.Context(), spec.Kind)
			var state State
			if err != nil {
				state = spec.explain(schema.Resource{}, err).State
			}
			var versions []string
			for _, r := range resources {
				if versions = append(versions, r.Version); r.Kind != "Person" || r.Plural != "people" || !r.Namespaced || !r.HasStatus {
					t.Errorf("got %+v", r)
				}
			}
			if state != tc.state || !slices.Equal(versions, tc.versions) {
				t.Errorf("got %v, %q (%v); want %v, %q", versions, state, err, tc.versions, tc.state)
			}
		})
	}
}

func TestAForbiddenReadNamesTheNarrowestRule(t *testing.T) {
	secrets := schema.Resource{Version: "v1", Kind: "Secret", Plural: "secrets", Namespaced: true}
	forbidden := apierrors.NewForbidden(secrets.GVR().GroupResource(), "", nil)
	for want, spec := range map[string]Spec{
		`{apiGroups: [""], resources: ["secrets"], verbs: [list, watch]} to a ClusterRole`: {},
		`resourceNames: [ca], verbs: [get, list, watch]} to a Role in platform`:            {Namespaces: []string{"platform"}, Names: []string{"ca"}, Content: Digests},
	} {
		if got := spec.explain(secrets, forbidden); got.State != Forbidden || !strings.HasSuffix(got.Cause, want) {
			t.Errorf("got %s: %s\nwant the ending %s", got.State, got.Cause, want)
		}
	}
}
