package schema

// Shape is what one kind's OpenAPI schema says about which fields exist. A nil Shape has every field.
type Shape struct {
	fields map[string]*Shape
	values *Shape // of any other key: additionalProperties with a schema
	items  *Shape

	anyKey       bool // additionalProperties: true
	keepsUnknown bool // x-kubernetes-preserve-unknown-fields
	nullable     bool
}

// noFields is the schema by which the server prunes where it has none.
var noFields = &Shape{}

// Has reports whether an object of this shape can hold a value at p.
func (s *Shape) Has(p Path) bool {
	if s == nil {
		return true
	}
	return p.Root() == "metadata" || s.has(p.steps)
}

func (s *Shape) has(steps []step) bool {
	if len(steps) == 0 {
		return true
	}
	next, rest := steps[0], steps[1:]
	switch {
	case next.kind == byKey && s.fields[next.key] != nil:
		return s.fields[next.key].has(rest)
	case next.kind != byIndex && s.values != nil:
		return s.values.has(rest)
	case s.keepsUnknown || s.anyKey:
		return true
	case next.kind != byKey && s.items != nil:
		return s.items.has(rest)
	case next.kind == everyElement:
		for _, field := range s.fields {
			if field.has(rest) {
				return true
			}
		}
	}
	return false
}

// Prune returns a copy of what the server would keep of value in the top-level field key,
// and false if it would keep nothing.
func (s *Shape) Prune(key string, value any) (any, bool) {
	kept, ok := s.pruneField(key, value, false)
	if fields, isMap := kept.(map[string]any); isMap && len(fields) == 0 && s != nil {
		return nil, false
	}
	return kept, ok && kept != nil
}

func (s *Shape) pruneField(key string, value any, keepUnknown bool) (any, bool) {
	var field *Shape // nil keeps all
	switch {
	case s == nil:
	case s.fields[key] != nil:
		field = s.fields[key]
	case s.values != nil:
		field = s.values
	case s.anyKey:
		field = noFields
	case !s.keepsUnknown && !keepUnknown:
		return nil, false
	}
	if value == nil {
		return nil, field == nil || field.nullable
	}
	return field.prune(value, false), true
}

// prune copies value. keepUnknown is set for the elements of a list that preserves unknown fields.
func (s *Shape) prune(value any, keepUnknown bool) any {
	switch value := value.(type) {
	case map[string]any:
		kept := make(map[string]any, len(value))
		for key, v := range value {
			if v, ok := s.pruneField(key, v, keepUnknown); ok {
				kept[key] = v
			}
		}
		return kept
	case []any:
		var items *Shape
		if s != nil {
			items, keepUnknown = s.items, keepUnknown || s.keepsUnknown
			if items == nil {
				items = noFields
			}
		}
		kept := make([]any, len(value))
		for i, v := range value {
			kept[i] = items.prune(v, keepUnknown)
		}
		return kept
	}
	return value
}

// Sections returns the keys of the maps and lists that the schema names within a top-level field.
func (s *Shape) Sections(key string) []string {
	if s == nil || s.fields[key] == nil {
		return nil
	}
	var keys []string
	for name, f := range s.fields[key].fields {
		if f.fields != nil || f.values != nil || f.items != nil || f.anyKey || f.keepsUnknown {
			keys = append(keys, name)
		}
	}
	return keys
}
