package watches

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	apischema "k8s.io/apimachinery/pkg/runtime/schema"

	"knockon.dev/knockon/schema/internal/expr"
)

// MaxChildren is the most objects that one entry may render for one owner.
const MaxChildren = 500

// Render returns the entry's children, each with a name and safe to change. Errors hold no values.
// The caller defaults their namespace, and checks that the owner may have them.
func (e *Entry) Render(s *Scope) ([]*unstructured.Unstructured, error) {
	r := rendering{vars: maps.Clone(s.vars), home: s.home, origins: map[childKey]string{}}
	for _, t := range e.Templates {
		if err := r.addTemplate(t); err != nil {
			return nil, err
		}
	}
	return r.children, nil
}

// RenderStatus returns the entry's own status fields, or nil if it has none.
// A field that comes out as an empty optional is nil, so that its last value can be removed.
func (e *Entry) RenderStatus(s *Scope) (map[string]any, error) {
	result, _, err := e.status.eval(s.vars, &expr.Budget{})
	status, _ := result.(map[string]any)
	if status != nil {
		for _, key := range e.status.keys {
			if _, rendered := status[key]; !rendered {
				status[key] = nil
			}
		}
	}
	return status, err
}

// rendering is one call of Render.
type rendering struct {
	vars     map[string]any
	home     string
	budget   expr.Budget
	children []*unstructured.Unstructured
	origins  map[childKey]string
}

type childKey struct {
	kind            apischema.GroupKind
	namespace, name string
}

func (r *rendering) addTemplate(t *Template) error {
	if t.forEach == nil {
		return r.addChild(t)
	}
	result, _, err := t.forEach.eval(r.vars, &r.budget)
	if err != nil {
		return err
	}
	items, isList := result.([]any)
	if !isList && result != nil {
		return t.forEach.failf("%s must give a list, not %s", forEachAnnotation, describe(result))
	}
	if t.when == nil && len(r.children)+len(items) > MaxChildren {
		return t.errTooMany()
	}
	for _, item := range items {
		r.vars[itemVar] = item
		if err := r.addChild(t); err != nil {
			return err
		}
	}
	return nil
}

func (t *Template) errTooMany() error {
	return cmp.Or(t.forEach, t.body).failf("more children than the limit of %d for one owner", MaxChildren)
}

func (r *rendering) addChild(t *Template) error {
	if wanted, err := r.isWanted(t); !wanted {
		return err
	}
	if len(r.children) == MaxChildren {
		return t.errTooMany()
	}
	result, _, err := t.body.eval(r.vars, &r.budget)
	if err != nil {
		return err
	}
	object, _ := result.(map[string]any)
	metadata, _ := object["metadata"].(map[string]any)
	if err := finishMetadata(metadata, t.body.get("metadata")); err != nil {
		return err
	}

	child := &unstructured.Unstructured{Object: object}
	key := childKey{t.Kind.GroupKind(), cmp.Or(child.GetNamespace(), r.home), child.GetName()}
	if first, taken := r.origins[key]; taken {
		return t.body.get("metadata").get("name").failf("two children are a %s of the same name; the first is from %s", t.Kind.Name, first)
	}
	r.origins[key] = t.Origin
	r.children = append(r.children, child)
	return nil
}

func (r *rendering) isWanted(t *Template) (bool, error) {
	if t.when == nil {
		return true, nil
	}
	result, ok, err := t.when.eval(r.vars, &r.budget)
	wanted, isBool := result.(bool)
	if ok && !isBool {
		return false, t.when.failf("%s must give a boolean, not %s", whenAnnotation, describe(result))
	}
	return wanted, err
}

// finishMetadata checks the types that the accessors of an unstructured object would silently read as nothing.
func finishMetadata(metadata map[string]any, source *value) error {
	name, isText := metadata["name"].(string)
	if !isText || name == "" {
		return source.get("name").failf("metadata.name must be text that is not empty")
	}
	if err := checkName(name); err != nil {
		return source.get("name").failf("%w", err)
	}
	if v := metadata["namespace"]; v == nil || v == "" {
		delete(metadata, "namespace")
	} else if namespace, _ := v.(string); checkNamespace(namespace) != nil {
		return source.get("namespace").failf("%w", checkNamespace(namespace))
	}
	for _, key := range []string{"labels", "annotations"} {
		pairs, isMap := metadata[key].(map[string]any)
		if !isMap && metadata[key] != nil {
			return source.get(key).failf("metadata.%s must be a map, not %s", key, describe(metadata[key]))
		}
		maps.DeleteFunc(pairs, func(k string, v any) bool { return v == nil || isDirective(k) })
		for _, k := range slices.Sorted(maps.Keys(pairs)) {
			if _, isText := pairs[k].(string); !isText {
				return cmp.Or(source.get(key).get(k), source.get(key)).
					failf("the values of metadata.%s must be text, not %s; use string()", key, describe(pairs[k]))
			}
		}
		if len(pairs) == 0 {
			delete(metadata, key)
		}
	}
	return nil
}
