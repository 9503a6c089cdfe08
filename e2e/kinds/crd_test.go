package kinds_test

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"k8s.io/client-go/discovery"

	"knockon.dev/knockon/e2e/harness"
)

const (
	anything   = `{type: object, x-kubernetes-preserve-unknown-fields: true}`
	text       = `{type: string}`
	listOfText = `{type: array, items: {type: string}}`
)

// A crd is a kind of somebody else's.
type crd struct {
	group, kind, plural string
	clusterScoped       bool
	conversion          string
}

// A version of a crd. The zero value is a served v1 that can hold anything.
type version struct {
	name          string
	spec, status  string // schemas
	unserved      bool
	noSubresource bool
}

// newCRD names a namespaced kind in a group of its own.
func newCRD(h *harness.T, kind string) crd {
	return crd{group: h.Name("g") + ".example.com", kind: kind, plural: strings.ToLower(kind) + "s"}
}

func newClusterCRD(h *harness.T, kind string) crd {
	c := newCRD(h, kind)
	c.clusterScoped = true
	return c
}

// String is the kind as both Knockon and the harness take it.
func (c crd) String() string { return c.kind + "." + c.group }

func (c crd) name() string { return c.plural + "." + c.group }

// pluralFlag lets "knockon manifests" print RBAC before the CRD is there.
func (c crd) pluralFlag() string { return fmt.Sprintf("--plural=%s=%s", c, c.plural) }

// install creates or replaces the CRD. The first version is the one that is stored.
func (c crd) install(h *harness.T, versions ...version) {
	if len(versions) == 0 {
		versions = []version{{}}
	}
	var entries []string
	for i, v := range versions {
		subresources := "{status: {}}"
		if v.noSubresource {
			subresources = "{}"
		}
		entries = append(entries, fmt.Sprintf(
			`{name: %s, served: %t, storage: %t, subresources: %s, schema: {openAPIV3Schema: %s}}`,
			cmp.Or(v.name, "v1"), !v.unserved, i == 0, subresources,
			object("spec", cmp.Or(v.spec, anything), "status", cmp.Or(v.status, anything))))
	}
	scope := "Namespaced"
	if c.clusterScoped {
		scope = "Cluster"
	}
	h.Applyf(`
		apiVersion: apiextensions.k8s.io/v1
		kind: CustomResourceDefinition
		metadata: {name: %s}
		spec:
		  group: %s
		  scope: %s
		  names: {kind: %s, plural: %s}
		  conversion: %s
		  versions: [%s]`,
		c.name(), c.group, scope, c.kind, c.plural, cmp.Or(c.conversion, "{strategy: None}"), strings.Join(entries, ", "))
}

// publishes fails until the OpenAPI schema of v1, which trails the CRD, has the property.
func (c crd) publishes(t *testing.T, h *harness.T, property string) error {
	client, err := discovery.NewDiscoveryClientForConfig(h.Cluster.Config)
	if err != nil {
		return err
	}
	page, err := client.RESTClient().Get().AbsPath("/openapi/v3/apis", c.group, "v1").DoRaw(t.Context())
	if err == nil && !strings.Contains(string(page), strconv.Quote(property)) {
		err = fmt.Errorf("the schema of %s has no %s", c, property)
	}
	return err
}

// object returns the schema of an object, given each property's name and schema.
func object(properties ...string) string {
	var entries []string
	for i := 0; i < len(properties); i += 2 {
		entries = append(entries, properties[i]+": "+properties[i+1])
	}
	return "{type: object, properties: {" + strings.Join(entries, ", ") + "}}"
}

// create makes an object at v1. Its key is "name" or "namespace/name".
func (c crd) create(h *harness.T, key, spec string) { c.createAt(h, "v1", key, spec) }

func (c crd) createAt(h *harness.T, version, key, spec string) {
	namespace, name, namespaced := strings.Cut(key, "/")
	if !namespaced {
		namespace, name = "", key
	}
	// The server delays a plain create by two seconds while a CRD is new.
	h.Applyf(`{apiVersion: %s/%s, kind: %s, metadata: {namespace: %q, name: %s}, spec: %s}`, c.group, version, c.kind, namespace, name, spec)
}

// migrate stores every object at the given version, so that the others may be removed.
func (c crd) migrate(h *harness.T, version string) {
	for _, o := range h.List(c.String(), "") {
		h.Patchf(c.String(), o.Key(), `metadata: {annotations: {example.com/stored-at: %s}}`, version)
	}
	h.PatchStatus("CustomResourceDefinition", c.name(), "status: {storedVersions: ["+version+"]}")
}

// renaming gives c a conversion webhook, under which one field of the spec has a different
// name at each version.
func (c crd) renaming(t *testing.T, h *harness.T, nameAt map[string]string) crd {
	if !h.Cluster.Local() {
		t.Skip("the API server must reach a webhook on this machine's loopback")
	}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review struct {
			Request struct {
				UID, DesiredAPIVersion string
				Objects                []map[string]any
			}
		}
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		request := review.Request
		for _, o := range request.Objects {
			o["apiVersion"] = request.DesiredAPIVersion
			spec, _ := o["spec"].(map[string]any)
			for _, name := range nameAt {
				if value, set := spec[name]; set {
					delete(spec, name)
					spec[nameAt[strings.TrimPrefix(request.DesiredAPIVersion, c.group+"/")]] = value
				}
			}
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]any{ // the API server reports a broken reply
			"apiVersion": "apiextensions.k8s.io/v1",
			"kind":       "ConversionReview",
			"response":   map[string]any{"uid": request.UID, "result": map[string]any{"status": "Success"}, "convertedObjects": request.Objects},
		})
	}))
	// Deleting the CRD needs the webhook, and the harness would do that too late.
	t.Cleanup(func() {
		defer server.Close()
		h.RemoveCRD(c.name())
	})
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	c.conversion = fmt.Sprintf(`{strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: %q, caBundle: %s}}}`,
		server.URL, base64.StdEncoding.EncodeToString(certificate))
	return c
}
