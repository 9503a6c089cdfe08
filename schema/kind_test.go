package schema

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var kindSpellings = map[string]KindRef{
	"cm":                               {Name: "ConfigMap"},
	"secrets":                          {Name: "Secret"},
	"v1/Secret":                        {Version: "v1", Name: "Secret"},
	"secret.v1":                        {Version: "v1", Name: "Secret"},
	"pods.v1.":                         {Version: "v1", Name: "Pod"},
	"core/v1/secret":                   {Version: "v1", Name: "Secret"},
	"Event":                            {Name: "Event"},
	"events.events.k8s.io":             {Group: "events.k8s.io", Name: "Event"},
	"deploy":                           {Group: "apps", Name: "Deployment"},
	"DEPLOYMENTS.APPS":                 {Group: "apps", Name: "Deployment"},
	"apps/v1/Deployment":               {Group: "apps", Version: "v1", Name: "Deployment"},
	"Service.serving.knative.dev":      {Group: "serving.knative.dev", Name: "Service"},
	"Secret.vault.example.com":         {Group: "vault.example.com", Name: "Secret"},
	"Backup.v1alpha1.b.example.com":    {Group: "b.example.com", Version: "v1alpha1", Name: "Backup"},
	"Vault.v1api20210401.az.azure.com": {Group: "az.azure.com", Version: "v1api20210401", Name: "Vault"},
	"v2.example.com//Backup":           {Group: "v2.example.com", Name: "Backup"},
	"memcacheds":                       {Name: "memcacheds", AnyGroup: true},
	"Memcached.v1":                     {Version: "v1", Name: "Memcached", AnyGroup: true},
	"Binding.":                         {Name: "Binding"},
}

func TestParseKindReadsEverySpelling(t *testing.T) {
	for text, want := range kindSpellings {
		if got, err := ParseKind(text); err != nil || got != want {
			t.Errorf("ParseKind(%q) = %#v, %v; want %#v", text, got, err, want)
		}
	}
}

func TestParseKindNamesTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                "name of the kind is missing",
		"apps/v1/":        "name of the kind is missing",
		"apps/Deployment": "want Kind.group",
		"a/b/c/d":         "want Kind.group",
		"My Kind":         "not the name of a kind",
		"Kind..com":       "not an API group",
		"apps/1.0/Kind":   "not an API version",
	} {
		if _, err := ParseKind(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParseKind(%q): got %v, want %q", text, err, want)
		}
	}
}

func FuzzParseKind(f *testing.F) {
	for text := range kindSpellings {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		k, err := ParseKind(text)
		if err != nil {
			return
		}
		if again, err := ParseKind(k.String()); err != nil || again != k {
			t.Fatalf("%q is %#v, but its text %q is %#v, %v", text, k, k, again, err)
		}
	})
}

func TestKindOf(t *testing.T) {
	if k, err := KindOf("v1", "Secret"); err != nil || !k.IsSecret() || k.IsConfigMap() || k.Version != "v1" {
		t.Errorf("got %#v, %v", k, err)
	}
	if k, err := KindOf("vault.example.com/v1", "Secret"); err != nil || k.IsSecret() {
		t.Errorf("another group's Secret: got %#v, %v", k, err)
	}
	for _, apiVersion := range []string{"", "apps", "apps/", "a/b/c"} {
		if _, err := KindOf(apiVersion, "Deployment"); err == nil {
			t.Errorf("apiVersion %q was accepted", apiVersion)
		}
	}
}

func TestSameKind(t *testing.T) {
	for _, tc := range []struct {
		a, b string
		want bool
	}{
		{"Backup.b.io", "b.io/v2/backups", true},
		{"Policy.b.io", "policies.b.io", true},
		{"Class.b.io", "classes", true},
		{"Backup.b.io", "Backup.c.io", false},
		{"Backup.b.io", "Restore.b.io", false},
		{"Service", "Service.serving.knative.dev", false},
	} {
		a, b := MustParseKind(tc.a), MustParseKind(tc.b)
		if a.SameKind(b) != tc.want || b.SameKind(a) != tc.want {
			t.Errorf("%s and %s: want %t", tc.a, tc.b, tc.want)
		}
	}
}

func TestMatchesAsKubectlDoes(t *testing.T) {
	r := metav1.APIResource{Name: "octopi", SingularName: "kraken", Kind: "Octopus", ShortNames: []string{"oc"}}
	for text, want := range map[string]bool{
		"octopus": true, "Octopi.sea.io": true, "kraken": true, "OC": true, "Octopus.land.io": false, "squid": false,
	} {
		if got := MustParseKind(text).Matches("sea.io", r); got != want {
			t.Errorf("%s: got %t", text, got)
		}
	}
	r.Name = "octopi/status"
	if MustParseKind("Octopus").Matches("sea.io", r) {
		t.Error("a subresource matched")
	}
}

func TestBuiltin(t *testing.T) {
	want := Resource{Group: "apps", Version: "v1", Kind: "Deployment", Plural: "deployments", Namespaced: true, HasStatus: true}
	got, _ := Builtin(MustParseKind("deploy"))
	if got != want || got.String() != "Deployment.apps" || got.APIVersion() != "apps/v1" || got.GVR().Resource != "deployments" {
		t.Errorf("got %#v", got)
	}
	if got, _ := Builtin(MustParseKind("hpa.v1.autoscaling")); got.Version != "v1" {
		t.Errorf("the given version was lost: %#v", got)
	}
	if _, ok := Builtin(MustParseKind("Deployment.example.com")); ok {
		t.Error("another group's kind is built in")
	}
}
