package project

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/schema"
)

// The two prefixes of a field's name. The rest is our own path under spec.
const (
	inDefinition = "definition."
	inQuota      = "quota."
	inlineQuota  = inDefinition + "quota.quotaDefinition."
)

var limitsFields = []string{"resourceQuota", "resourceQuota.hard", "resourceQuota.scopes", "resourceQuota.scopeSelector", "limitRange", "limitRange.limits"}

// fieldNames returns every name that a Layout can place.
func fieldNames() []string {
	var names []string
	for _, name := range []string{
		"description", "requester", "admins", "members", "readers", "groups", "groups.admins", "groups.members", "groups.readers",
		"namespaceLabels", "namespaceAnnotations", "quota", "quota.quotaName", "quota.overrides", "quota.quotaDefinition",
		"dependsOn", "replaces", "deletionPolicy", "suspend",
	} {
		names = append(names, inDefinition+name)
	}
	for _, name := range limitsFields {
		names = append(names, inlineQuota+name, inQuota+name)
	}
	return append(names, inQuota+"description")
}

// A Layout says where each field lives in the definition and quota kinds.
type Layout struct {
	// byVersion has the layout for all other versions under "".
	byVersion map[string]fieldTable
}

type fieldTable map[string]location

type location struct {
	path schema.Path
	// stated is set if a flag gave this very path, which must then exist.
	stated bool
	// scattered is set if a part of the field was moved elsewhere, so its path may hold anything.
	scattered bool
}

// ParseLayout reads flags of the form NAME=PATH or NAME@VERSION=PATH. Moving a field moves its parts.
func ParseLayout(flags []string) (*Layout, error) {
	stated := map[string]map[string]schema.Path{"": {}}
	for _, flag := range flags {
		name, version, path, err := parsePlacement(flag)
		if err != nil {
			return nil, fmt.Errorf("%q: %w", flag, err)
		}
		if stated[version] == nil {
			stated[version] = map[string]schema.Path{}
		}
		if earlier, twice := stated[version][name]; twice && !earlier.Equal(path) {
			return nil, fmt.Errorf("%q: %s is already at %s", flag, name, earlier)
		}
		stated[version][name] = path
	}

	layout := &Layout{byVersion: map[string]fieldTable{}}
	for version, own := range stated {
		paths := maps.Clone(stated[""])
		maps.Copy(paths, own)
		table := fieldTable{}
		for _, name := range fieldNames() {
			table[name] = locate(name, paths)
		}
		layout.byVersion[version] = table
	}
	return layout, nil
}

func parsePlacement(flag string) (name, version string, path schema.Path, err error) {
	target, text, ok := strings.Cut(flag, "=")
	if !ok {
		return "", "", path, errors.New("want NAME=PATH or NAME@VERSION=PATH")
	}
	name, version, versioned := strings.Cut(strings.TrimSpace(target), "@")
	version = strings.ToLower(version)
	path, err = schema.ParsePath(text)
	part := slices.IndexFunc(fieldNames(), func(other string) bool { return strings.HasPrefix(other, name+".") })
	switch {
	case !slices.Contains(fieldNames(), name):
		err = fmt.Errorf("unknown field %q; the fields are %s", name, strings.Join(fieldNames(), ", "))
	case versioned && len(validation.IsDNS1035Label(version)) > 0:
		err = fmt.Errorf("%q is not an API version: want one such as v1 or v1beta1", version)
	case err != nil:
	case path.Root() == "status":
		err = errors.New("a field cannot be under status, where Knockon reports on it")
	case path.Root() == "metadata" && part >= 0:
		err = fmt.Errorf("%s holds several fields, and a label or annotation only one; place each of them, such as %s", name, fieldNames()[part])
	}
	return name, version, path, err
}

func locate(name string, stated map[string]schema.Path) location {
	var at location
	base, _, _ := strings.Cut(name, ".")
	prefix := "spec"
	for other, path := range stated {
		if len(other) > len(base) && strings.HasPrefix(name+".", other+".") {
			base, prefix = other, path.String()
		}
		at.scattered = at.scattered || strings.HasPrefix(other, name+".")
	}
	at.path, at.stated = schema.MustParsePath(prefix+name[len(base):]), base == name
	return at
}

func (l *Layout) at(version string) fieldTable {
	if table, ok := l.byVersion[version]; ok {
		return table
	}
	return l.byVersion[""]
}

// reads is the watch.Spec.Reads for the kind with the given prefix.
func (l *Layout) reads(prefix string) func(version string) []watch.Field {
	return func(version string) []watch.Field {
		var fields []watch.Field
		for name, at := range l.at(version) {
			if strings.HasPrefix(name, prefix) && !at.scattered && name != inQuota+"description" {
				fields = append(fields, watch.Field{Name: name, Path: at.path, Required: at.stated})
			}
		}
		return fields
	}
}

// LimitsPaths returns where a quota's limits may be, at any version.
func (l *Layout) LimitsPaths() []schema.Path {
	var paths []schema.Path
	for _, table := range l.byVersion {
		for _, name := range limitsFields {
			at, whole := table[inQuota+name], !strings.Contains(name, ".")
			if (whole || at.stated) && !slices.ContainsFunc(paths, at.path.Equal) {
				paths = append(paths, at.path)
			}
		}
	}
	return paths
}
