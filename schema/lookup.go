package schema

import (
	"maps"
	"reflect"
	"slices"
)

// Get returns the value at p, not a copy. Null counts as missing.
// Under [*] the value is a []any of the matches, a map's in key order; no match counts as missing.
func (p Path) Get(obj map[string]any) (any, bool) {
	if p.Equal(Content) {
		content := maps.Clone(obj)
		maps.DeleteFunc(content, func(key string, v any) bool { return v == nil || !isContent(key) })
		return content, obj != nil
	}
	v, rest := descend(obj, p.steps)
	if len(rest) == 0 {
		return v, v != nil
	}
	if found := appendMatches(nil, v, rest); len(found) > 0 {
		return found, true
	}
	return nil, false
}

// Differs reports whether Get gives different values for a and b. Numbers compare by value.
// It allocates only when something under a [*] has changed.
func (p Path) Differs(a, b map[string]any) bool {
	if p.Equal(Content) {
		return contentDiffers(a, b)
	}
	x, rest := descend(a, p.steps)
	y, _ := descend(b, p.steps)
	if equal(x, y) {
		return false
	}
	return len(rest) == 0 || !slices.EqualFunc(appendMatches(nil, x, rest), appendMatches(nil, y, rest), equal)
}

// Share gives into the value that from has at p, with the maps that lead there. It copies no value, so
// neither object may be changed afterwards. Of a path with an index or [*], it shares the whole list or map.
func (p Path) Share(from, into map[string]any) {
	if p.Equal(Content) {
		for key, value := range from {
			if isContent(key) {
				into[key] = value
			}
		}
		return
	}
	for i, s := range p.steps {
		if s.kind != byKey { // a path that begins with [*]
			maps.Copy(into, from)
			return
		}
		value, found := from[s.key]
		if !found {
			return
		}
		inner, isMap := value.(map[string]any)
		if !isMap || i+1 == len(p.steps) || p.steps[i+1].kind != byKey {
			into[s.key] = value
			return
		}
		partial, begun := into[s.key].(map[string]any)
		if !begun {
			partial = map[string]any{}
			into[s.key] = partial
		} else if reflect.ValueOf(partial).UnsafePointer() == reflect.ValueOf(inner).UnsafePointer() {
			return // an earlier path has shared all of it
		}
		from, into = inner, partial
	}
}

// descend follows steps up to the first [*], and returns the value there with the steps that are left.
func descend(v any, steps []step) (any, []step) {
	for i, s := range steps {
		switch s.kind {
		case everyElement:
			return v, steps[i:]
		case byKey:
			fields, _ := v.(map[string]any)
			v = fields[s.key]
		case byIndex:
			items, _ := v.([]any)
			if v = nil; s.index < len(items) {
				v = items[s.index]
			}
		}
	}
	return v, nil
}

func appendMatches(found []any, v any, steps []step) []any {
	v, steps = descend(v, steps)
	if v != nil && len(steps) == 0 {
		return append(found, v)
	}
	switch v := v.(type) {
	case []any:
		for _, item := range v {
			found = appendMatches(found, item, steps[1:])
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			found = appendMatches(found, v[key], steps[1:])
		}
	}
	return found
}

func isContent(key string) bool {
	return key != "apiVersion" && key != "kind" && key != "metadata" && key != "status"
}

func contentDiffers(a, b map[string]any) bool {
	for key, v := range a {
		if isContent(key) && !equal(v, b[key]) {
			return true
		}
	}
	for key, v := range b {
		if isContent(key) && v != nil && a[key] == nil {
			return true
		}
	}
	return false
}

func equal(a, b any) bool {
	switch x := a.(type) {
	case nil, string, bool:
		return a == b
	case int64:
		if y, ok := b.(float64); ok {
			return float64(x) == y
		}
		return a == b
	case float64:
		if y, ok := b.(int64); ok {
			return x == float64(y)
		}
		return a == b
	case []any:
		y, ok := b.([]any)
		return ok && slices.EqualFunc(x, y, equal)
	case map[string]any:
		y, ok := b.(map[string]any)
		return ok && maps.EqualFunc(x, y, equal)
	}
	return reflect.DeepEqual(a, b)
}
