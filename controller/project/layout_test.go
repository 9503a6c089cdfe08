package project

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestLayoutPlacesFields(t *testing.T) {
	for _, tc := range []struct{ name, flags, version, field, want string }{
		{"with no flag, where our kinds have it", "", "v1", "definition.quota.quotaName", "spec.quota.quotaName"},
		{"where a flag says", "definition.admins=.spec.people[*].login", "v1", "definition.admins", "spec.people[*].login"},
		{"a part moves with its whole", "quota.resourceQuota=spec.limits[0]", "v1", "quota.resourceQuota.hard", "spec.limits[0].hard"},
		{"unless it has a flag of its own", "definition.quota=spec.q definition.quota.quotaName=spec.tier", "v1", "definition.quota.quotaName", "spec.tier"},
		{"a longer name is no part", "definition.quota=spec.q", "v1", "quota.resourceQuota", "spec.resourceQuota"},
		{"a version's flag holds there", "definition.admins@V1=spec.owners definition.admins=spec.leads", "v1", "definition.admins", "spec.owners"},
		{"and only there", "definition.admins@v1=spec.owners definition.admins=spec.leads", "v2", "definition.admins", "spec.leads"},
		{"the other flags hold there too", "definition.admins@v1=spec.owners definition.readers=spec.guests", "v1", "definition.readers", "spec.guests"},
		{"the same flag twice", "definition.admins=spec.owners definition.admins=.spec.owners", "v1", "definition.admins", "spec.owners"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			layout, err := ParseLayout(strings.Fields(tc.flags))
			if err != nil {
				t.Fatal(err)
			}
			if got := layout.at(tc.version)[tc.field].path.String(); got != tc.want {
				t.Errorf("%s at %s is %s, want %s", tc.field, tc.version, got, tc.want)
			}
		})
	}
}

func TestLayoutRefuses(t *testing.T) {
	for flags, want := range map[string]string{
		"definition.admins":                                      "NAME=PATH",
		"admins=spec.owners":                                     `unknown field "admins"`,
		"definition.admins@=spec.owners":                         "not an API version",
		"definition.admins@1=spec.owners":                        "not an API version",
		"definition.admins=spec..owners":                         "want a field name",
		"definition.admins=status.owners":                        "under status",
		`definition.groups=metadata.annotations["groups"]`:       "such as definition.groups.admins",
		"definition.admins=spec.owners definition.admins=spec.a": "already at spec.owners",
	} {
		if _, err := ParseLayout(strings.Fields(flags)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", flags, err, want)
		}
	}
}

func TestLayoutRequiresExactlyTheStatedPaths(t *testing.T) {
	paths := []string{"spec.a", "spec.a[*].b", "data", "metadata", "metadata.name", "metadata.labels", `metadata.annotations["a.b/c"]`}
	rapid.Check(t, func(t *rapid.T) {
		stated := rapid.MapOfN(rapid.SampledFrom(fieldNames()), rapid.SampledFrom(paths), 0, 4).Draw(t, "flags")
		var flags []string
		for name, path := range stated {
			flags = append(flags, name+"="+path)
		}
		layout, err := ParseLayout(flags)
		if err != nil {
			if !strings.Contains(err.Error(), "holds several fields") {
				t.Fatal(err)
			}
			return
		}
		for _, field := range slices.Concat(layout.reads(inDefinition)("v1"), layout.reads(inQuota)("v1")) {
			if path, isStated := stated[field.Name]; field.Required != isStated || isStated && field.Path.String() != path {
				t.Fatalf("got %+v", field)
			}
		}
	})
}
