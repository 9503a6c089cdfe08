package project

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"knockon.dev/knockon/internal/decide"
)

// A decoder reads the fields of a definition or quota through a Layout. It
// checks everything, as somebody else's CRD may check nothing, and goes on past
// a fault so that what can be read is still known.
type decoder struct {
	obj    *unstructured.Unstructured
	table  fieldTable
	faults []string
	// set names the fields that were found.
	set []string
}

func (l *Layout) decoder(obj *unstructured.Unstructured) *decoder {
	return &decoder{obj: obj, table: l.at(obj.GroupVersionKind().Version)}
}

// problem returns the faults so far as an InvalidSpec, or nil.
func (d *decoder) problem() error {
	if len(d.faults) == 0 {
		return nil
	}
	slices.Sort(d.faults)
	return decide.Problemf(reasonInvalidSpec, "%s: %s", decide.Describe(d.obj), strings.Join(d.faults, "; "))
}

func (d *decoder) path(name string) string { return d.table[name].path.String() }

func (d *decoder) fault(path, format string, args ...any) {
	d.faults = append(d.faults, path+" "+fmt.Sprintf(format, args...))
}

func (d *decoder) raw(name string) any {
	value, found := d.table[name].path.Get(d.obj.Object)
	if found {
		d.set = append(d.set, name)
	}
	return value
}

// structured is raw, but reads a label or annotation as the YAML or JSON in it.
func (d *decoder) structured(name string) any {
	value := d.raw(name)
	text, isText := value.(string)
	if !isText || d.table[name].path.Root() != "metadata" {
		return value
	}
	var parsed any
	if err := yaml.Unmarshal([]byte(text), &parsed); err != nil {
		return text
	}
	return parsed
}

// typed reads a field of the Go type T. A missing one is T's zero value.
func typed[T any](d *decoder, name string, value any, what string) T {
	result, ok := value.(T)
	if !ok && value != nil {
		d.fault(d.path(name), "must be %s", what)
	}
	return result
}

func (d *decoder) text(name string) string {
	return typed[string](d, name, d.raw(name), "text")
}

func (d *decoder) flag(name string) bool {
	return typed[bool](d, name, d.structured(name), "true or false")
}

func (d *decoder) object(name string) map[string]any {
	return typed[map[string]any](d, name, d.structured(name), "a map")
}

// section reports whether a field that only holds others is there. A key in it
// that is none of them is a fault: a misspelt field must not read as an emptied one.
func (d *decoder) section(name string) bool {
	if d.table[name].scattered {
		return false
	}
	fields := d.object(name)
	for key := range fields {
		if _, known := d.table[name+"."+key]; !known && !d.table[name].stated {
			d.fault(d.path(name)+"."+key, "is not a known field")
		}
	}
	if _, inText := d.raw(name).(string); inText && fields != nil {
		d.fault(d.path(name), "holds several fields; give --field for each of them")
	}
	return fields != nil
}

func (d *decoder) textMap(name string) map[string]string {
	result := map[string]string{}
	for key, value := range d.object(name) {
		text, ok := value.(string)
		if !ok {
			d.fault(fmt.Sprintf("%s[%q]", d.path(name), key), "must be text; put it in quotes")
		}
		result[key] = text
	}
	return result
}

// names reads a list of users or groups, without repeats. Despite a bad entry it
// returns whom the list may mean, so that a typo revokes nobody; ok is false if
// it is no list at all.
func (d *decoder) names(name string) (names []string, ok bool) {
	value := d.raw(name)
	if text, isText := value.(string); isText && d.table[name].path.Root() == "metadata" {
		value = splitList(text)
	}
	items := typed[[]any](d, name, value, "a list of names")
	ok, seen := value == nil || items != nil, map[string]bool{"": true}
	for i, item := range items {
		text, isText := item.(string)
		if !isText || text == "" || text != strings.TrimSpace(text) {
			d.fault(fmt.Sprintf("%s[%d]", d.path(name), i), "must be a name: text, not empty, with no space around it")
			switch item.(type) {
			case map[string]any, []any:
				ok = false
			}
			text = strings.TrimSpace(fmt.Sprint(item))
		}
		if !seen[text] {
			names, seen[text] = append(names, text), true
		}
	}
	return names, ok
}

// splitList reads an annotation that holds "a, b" or a JSON list.
func splitList(text string) any {
	items := []any{}
	if strings.HasPrefix(strings.TrimSpace(text), "[") {
		if yaml.Unmarshal([]byte(text), &items) != nil {
			return text
		}
		return items
	}
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// into reads a field into a struct or slice, refusing keys that it lacks.
func (d *decoder) into(name string, target any) {
	value := d.structured(name)
	if value == nil {
		return
	}
	encoded, err := json.Marshal(value)
	if err == nil {
		strict := json.NewDecoder(bytes.NewReader(encoded))
		strict.DisallowUnknownFields()
		strict.UseNumber()
		err = strict.Decode(target)
	}
	if wrongType, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		d.fault(strings.TrimSuffix(d.path(name)+"."+wrongType.Field, "."), "cannot be a %s", wrongType.Value)
	} else if err != nil {
		d.fault(d.path(name), "is malformed: %s", strings.TrimPrefix(err.Error(), "json: "))
	}
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
