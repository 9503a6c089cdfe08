package watch

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"knockon.dev/knockon/schema"
)

// versionWith is a Widget whose spec has these fields.
func versionWith(version string, fields ...string) schema.Resource {
	resource := schema.Resource{Group: "example.com", Version: version, Kind: "Widget", Plural: "widgets"}
	properties := []string{`"other": {"type": "string"}`}
	for _, field := range fields {
		properties = append(properties, fmt.Sprintf(`%q: {"type": "string"}`, field))
	}
	shape, err := schema.ParseShape(fmt.Appendf(nil, `{"components": {"schemas": {"Widget": {
		"x-kubernetes-group-version-kind": [{"group": "example.com", "version": %q, "kind": "Widget"}],
		"properties": {"spec": {"type": "object", "properties": {%s}}}}}}}`, version, strings.Join(properties, ", ")), resource.GVK())
	if err != nil {
		panic(err)
	}
	resource.Shape = shape
	return resource
}

func inSpec(fields ...string) []schema.Path {
	var paths []schema.Path
	for _, field := range fields {
		paths = append(paths, schema.NewPath("spec", field))
	}
	return paths
}

func TestChoosingAVersion(t *testing.T) {
	optional := FixedFields(nil, inSpec("admins", "readers"))
	remapped := func(version string) []Field {
		if version == "v2" {
			return []Field{{Name: "admins", Path: schema.NewPath("spec", "owners"), Required: true}}
		}
		return []Field{{Name: "admins", Path: schema.NewPath("spec", "admins")}}
	}
	v1, renamed := versionWith("v1", "admins"), versionWith("v2", "owners")
	type versions = []schema.Resource

	for _, tc := range []struct {
		name          string
		reads         func(string) []Field
		held, served  versions
		want, because string // no version: Incompatible
	}{
		{"the preferred one, if it has what was read", optional, versions{v1}, versions{versionWith("v2", "admins"), v1}, "v2", ""},
		{"the preferred one, if nothing is read", nil, versions{v1}, versions{renamed, v1}, "v2", ""},
		{"the preferred one, if the field is remapped there", remapped, versions{v1}, versions{renamed}, "v2", ""},
		{"the old one, if a field was renamed", optional, versions{v1}, versions{renamed, v1}, "v1", "v2 has no spec.admins"},
		{"the old one, after a restart too", optional, nil, versions{renamed, v1}, "v1", "v2 has no spec.admins"},
		{"the old one, though the new has another field", optional, nil, versions{versionWith("v2", "readers"), v1}, "v1", "v2 has no spec.admins"},
		{"none, if the old one is gone", optional, versions{v1}, versions{renamed}, "", "v2 has no spec.admins"},
		{"none, if the field is renamed within its version", optional, versions{v1}, versions{versionWith("v1", "owners")}, "", "v1 has no spec.admins"},
		{"none, if the remapped path is wrong", remapped, nil, versions{versionWith("v2", "admins")}, "", "v2 has no spec.owners"},
		{"none, if a required field never was there", FixedFields(inSpec("admns"), nil), nil, versions{v1}, "", "v1 has no spec.admns"},
		{"any, if an optional field never was there", optional, nil, versions{renamed}, "v2", ""},
		{"the new one, if the old lacks a required field", FixedFields(inSpec("owners"), inSpec("admins")), nil, versions{renamed, v1}, "v2", ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			r := resolver{spec: Spec{Reads: tc.reads}}
			for _, resource := range tc.held {
				r.rememberFields(resource)
			}
			chosen, because, err := r.choose(tc.served)
			if tc.want == "" {
				if StateOf(err) != Incompatible || !strings.Contains(err.Error(), tc.because) {
					t.Errorf("got %q, %v; want Incompatible because %s", chosen.Version, err, tc.because)
				}
			} else if err != nil || chosen.Version != tc.want || because != tc.because {
				t.Errorf("got %q because %q, %v; want %q because %q", chosen.Version, because, err, tc.want, tc.because)
			}
		})
	}
}

func TestNoMoveLosesAField(t *testing.T) {
	fields := []string{"a", "b", "c"}
	rapid.Check(t, func(t *rapid.T) {
		r := resolver{spec: Spec{Reads: FixedFields(nil, inSpec(fields...))}}
		var reading []string
		for range rapid.IntRange(1, 6).Draw(t, "CRD updates") {
			var served []schema.Resource
			has := map[string][]string{}
			for i := range rapid.IntRange(1, 3).Draw(t, "versions") {
				version := fmt.Sprint("v", 3-i)
				has[version] = rapid.SliceOfDistinct(rapid.SampledFrom(fields), rapid.ID).Draw(t, version)
				served = append(served, versionWith(version, has[version]...))
			}
			firstFit := slices.IndexFunc(served, func(resource schema.Resource) bool {
				return !slices.ContainsFunc(reading, func(field string) bool { return !slices.Contains(has[resource.Version], field) })
			})
			started := r.reading != nil
			chosen, _, err := r.choose(served)
			if (err != nil) != (firstFit < 0) || err == nil && started && chosen.Version != served[firstFit].Version {
				t.Fatalf("reading %v of %v: got %q, %v", reading, has, chosen.Version, err)
			}
			if err == nil {
				r.rememberFields(chosen)
				reading = has[chosen.Version]
			}
		}
	})
}
