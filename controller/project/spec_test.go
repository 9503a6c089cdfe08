package project

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/schema"
)

// specOf reads a definition with these fields in its spec, as a CRD without validation would pass it on.
func specOf(t *testing.T, fields string) spec {
	t.Helper()
	return ownLayout(t).readDefinition(definitionOf(t, "atlas", fields))
}

func ownLayout(t *testing.T) *Layout {
	t.Helper()
	layout, err := ParseLayout(nil)
	if err != nil {
		t.Fatal(err)
	}
	return layout
}

func definitionOf(t *testing.T, name, fields string) *unstructured.Unstructured {
	t.Helper()
	objects, err := schema.ReadObjects("test", []byte(`{apiVersion: knockon.dev/v1beta1, kind: ProjectDefinition, metadata: {name: `+name+`}, spec: {`+fields+`}}`))
	if err != nil {
		t.Fatal(err)
	}
	return objects[0]
}

func TestAFaultInASpecNamesItsField(t *testing.T) {
	for fields, want := range map[string]string{
		`admins: ann`:                        "spec.admins must be a list",
		`members: [ann, " bob"]`:             "spec.members[1]",
		`readers: [""]`:                      "spec.readers[0]",
		`groups: {admin: [ops]}`:             "spec.groups.admin is not a known field",
		`description: 7`:                     "spec.description must be text",
		`namespaceLabels: {tier: 1}`:         `spec.namespaceLabels["tier"]`,
		`namespaceLabels: {tier: two words}`: "spec.namespaceLabels",
		`suspend: "yes"`:                     "spec.suspend",
		`replaces: [{kind: Pod, name: x}]`:   "spec.replaces[0]",

		`namespaceLabels: {knockon.dev/project: other}`:                     "reserved",
		`namespaceLabels: {kubernetes.io/metadata.name: other}`:             "reserved",
		`namespaceAnnotations: {knockon.dev/adopt: other}`:                  "reserved",
		`quota: {quotaName: a, quotaDefinition: {resourceQuota: {}}}`:       "both set",
		`quota: {quotaName: ` + strings.Repeat("q", 64) + `}`:               "spec.quota.quotaName",
		`quota: {overrides: {pods: many}}`:                                  `spec.quota.overrides["pods"]`,
		`quota: {overrides: {pods: -1}}`:                                    `spec.quota.overrides["pods"]`,
		`quota: {overrides: {memory: Gi}}`:                                  `spec.quota.overrides["memory"]`,
		`quota: {overrides: {pods: "1e999999999"}}`:                         `spec.quota.overrides["pods"]`,
		`quota: {overrides: {two words: 1}}`:                                `spec.quota.overrides["two words"]`,
		`quota: {quotaDefinition: {resourceQuota: {hrad: {pods: 1}}}}`:      "resourceQuota.hrad is not a known field",
		`quota: {quotaDefinition: {limitRange: {limits: [{max: {a: 1}}]}}}`: "limitRange.limits[0].type is missing",
	} {
		t.Run(fields, func(t *testing.T) {
			s := specOf(t, "deletionPolicy: Delete, "+fields)
			if s.invalid == nil || !strings.Contains(s.invalid.Error(), want) {
				t.Errorf("got %v, want a fault with %q", s.invalid, want)
			}
			if s.deletesNamespace {
				t.Error("an invalid definition would delete its namespace")
			}
		})
	}
}

func TestANameMustSuitANamespace(t *testing.T) {
	if s := ownLayout(t).readDefinition(definitionOf(t, "at.las", "")); s.invalid == nil || !strings.Contains(s.invalid.Error(), "metadata.name") {
		t.Errorf("got %v, want a fault in metadata.name", s.invalid)
	}
}

func TestAMistakeInAListRevokesNobodyWhoIsMeant(t *testing.T) {
	for _, test := range []struct {
		name, fields string
		users        []string
		unreadable   bool
	}{
		{name: "a repeat is dropped", fields: `admins: [ann, bob, ann]`, users: []string{"ann", "bob"}},
		{name: "a stray space still means the user", fields: `admins: ["ann "]`, users: []string{"ann"}},
		{name: "a number still means the user", fields: `admins: [1001]`, users: []string{"1001"}},
		{name: "another level's mistake leaves this one readable", fields: `admins: [ann], members: bob`, users: []string{"ann"}},
		{name: "text is not an empty list", fields: `admins: ann`, unreadable: true},
		{name: "a list of maps is not a list of strangers", fields: `admins: [{name: ann}]`, unreadable: true},
		{name: "a misspelt key under groups is not an emptied one", fields: `groups: {admin: [ops]}`, unreadable: true},
	} {
		t.Run(test.name, func(t *testing.T) {
			admins := specOf(t, test.fields).levels[0]
			if admins.unreadable != test.unreadable || !test.unreadable && !slices.Equal(admins.users, test.users) {
				t.Errorf("got %+v, want users %v and unreadable %t", admins, test.users, test.unreadable)
			}
		})
	}
}

func TestTheDisplayNameIsOneLine(t *testing.T) {
	for fields, want := range map[string]string{
		`description: "Maps\n"`:                    "Maps",
		`description: "Maps and\r\n  charts\n\n"`:  "Maps and charts",
		`description: "Maps\tcharts"`:              "Maps charts",
		`description: "Maps\rcharts"`:              "Maps charts",
		`description: " Maps,  as they were sent"`: " Maps,  as they were sent",

		`namespaceAnnotations: {openshift.io/display-name: "Maps\n"}`: "Maps",
	} {
		if got := specOf(t, fields).annotations["openshift.io/display-name"]; got != want {
			t.Errorf("%s gives the display name %q, want %q", fields, got, want)
		}
	}
}
