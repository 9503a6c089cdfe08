package watches

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/schema"
	"knockon.dev/knockon/schema/internal/expr"
	"knockon.dev/knockon/schema/internal/yamldoc"
)

// Annotations that choose and repeat a template, and are not applied.
const (
	whenAnnotation    = "knockon.dev/when"
	forEachAnnotation = "knockon.dev/for-each"
)

// Template is one object of a template file.
type Template struct {
	Origin         string
	Kind           schema.KindRef // with its version
	HasNamespace   bool
	FixedNamespace string // if it is literal or made only from vars

	body, when, forEach *value
	vars                map[string]any
}

// Fixed returns the value under these keys if it is literal or made only from vars.
func (t *Template) Fixed(key ...string) (any, bool) {
	v := t.body
	for len(key) > 0 && v != nil && v.text == nil {
		v, key = v.get(key[0]), key[1:]
	}
	if !v.isFixed() {
		return nil, false
	}
	result, ok, _ := v.eval(map[string]any{varsVar: t.vars}, &expr.Budget{}) // Render reports the error
	if len(key) == 0 {
		return result, ok
	}
	fields, _ := result.(map[string]any)
	result, ok, _ = unstructured.NestedFieldNoCopy(fields, key...)
	return result, ok
}

func (l *entryLoader) loadTemplates() error {
	n := l.node.Get("templates")
	if l.Renders = n != nil; l.Renders && n.IsNull() {
		return n.Errorf("templates is empty; name a file or a folder, or write templates: [] to have no children")
	}
	for _, path := range listAt(l.node, "templates") {
		docs, err := l.file.readTemplates(path)
		if err != nil {
			return err
		}
		objects, err := yamldoc.Objects(docs, whenAnnotation, forEachAnnotation)
		if err != nil {
			return err
		}
		for _, object := range objects {
			t, err := l.loadTemplate(object)
			if err != nil {
				return err
			}
			l.Templates = append(l.Templates, t)
		}
	}
	return nil
}

func (l *entryLoader) loadTemplate(n *yamldoc.Node) (_ *Template, err error) {
	t := &Template{Origin: n.String(), vars: l.vars}
	if t.Kind, err = childKind(n); err != nil {
		return nil, err
	}
	metadata := n.Get("metadata")
	if name := metadata.Get("name"); name.IsNull() || name.Text == "" {
		return nil, n.Errorf("the template has no metadata.name")
	}
	annotations := metadata.Get("annotations")
	if err := checkDirectives(annotations); err != nil {
		return nil, err
	}

	env := l.env
	if forEach := annotations.Get(forEachAnnotation); forEach != nil {
		if t.forEach, env, err = l.loadForEach(forEach); err != nil {
			return nil, err
		}
	}
	if when := annotations.Get(whenAnnotation); when != nil {
		if t.when, err = l.loadWhen(when, env); err != nil {
			return nil, err
		}
	}
	if t.body, err = (compiler{env: env}).compile(withoutDirectives(n, "metadata", "annotations")); err != nil {
		return nil, err
	}
	l.reads = append(l.reads, t.body.reads()...)

	t.HasNamespace = !metadata.Get("namespace").IsNull()
	namespace, _ := t.Fixed("metadata", "namespace")
	t.FixedNamespace, _ = namespace.(string)
	return t, l.notePublic(t.body.get("metadata"), "a child's metadata")
}

func childKind(n *yamldoc.Node) (schema.KindRef, error) {
	apiVersion, err := textAt(n, "apiVersion")
	if err != nil {
		return schema.KindRef{}, err
	}
	name, err := textAt(n, "kind")
	if err != nil {
		return schema.KindRef{}, err
	}
	kind, err := schema.KindOf(apiVersion, name)
	if err != nil {
		return kind, n.Errorf("%w", err)
	}
	if kind.Name != name {
		return kind, n.Get("kind").Errorf("in an object, the kind %q is written %s", name, kind.Name)
	}
	return kind, nil
}

// checkDirectives refuses a misspelt when or for-each, which would be applied as a plain annotation.
func checkDirectives(annotations *yamldoc.Node) error {
	if annotations == nil {
		return nil
	}
	directives := []string{whenAnnotation, forEachAnnotation}
	for _, f := range annotations.Fields {
		if meant := nearest(f.Key, directives); meant != f.Key && distance(strings.ToLower(f.Key), meant) <= 2 {
			return f.Errorf("%w", unknownKey(f.Key, "annotations", directives))
		}
	}
	return nil
}

// withoutDirectives returns n without when and for-each in the map at path. It copies what it changes.
func withoutDirectives(n *yamldoc.Node, path ...string) *yamldoc.Node {
	out := *n
	out.Fields = slices.Clone(n.Fields)
	if len(path) == 0 {
		out.Fields = slices.DeleteFunc(out.Fields, func(f yamldoc.Field) bool { return isDirective(f.Key) })
		return &out
	}
	for i, f := range out.Fields {
		if f.Key == path[0] {
			out.Fields[i].Value = withoutDirectives(f.Value, path[1:]...)
		}
	}
	return &out
}

func isDirective(key string) bool { return key == whenAnnotation || key == forEachAnnotation }

// compileDirective ignores the line break that a block scalar leaves after an expression.
func compileDirective(n *yamldoc.Node, env *expr.Env) (*value, error) {
	trimmed := *n
	if text, ok := n.Scalar.(string); ok {
		trimmed.Scalar = strings.TrimSpace(text)
	}
	return compiler{env: env}.compile(&trimmed)
}

// loadForEach also returns the environment that has item.
func (l *entryLoader) loadForEach(n *yamldoc.Node) (*value, *expr.Env, error) {
	v, err := compileDirective(n, l.env)
	if err != nil {
		return nil, nil, err
	}
	if v.text != nil && v.text.IsWhole() {
		env, reads := l.env.WithElement(itemVar, v.text)
		l.reads = append(l.reads, v.attribute(reads)...)
		return v, env, nil
	}
	return nil, nil, n.Errorf(`%s must be one expression that gives a list, such as ${spec.items} or ${["a", "b"]}`, forEachAnnotation)
}

func (l *entryLoader) loadWhen(n *yamldoc.Node, env *expr.Env) (*value, error) {
	v, err := compileDirective(n, env)
	if err != nil {
		return nil, err
	}
	if b, ok := asBool(v.literal); ok {
		v.literal = b
	} else if v.text == nil || !v.text.IsWhole() {
		return nil, n.Errorf("%s must be one expression that gives a boolean, such as ${spec.enabled}", whenAnnotation)
	}
	l.reads = append(l.reads, v.reads()...)
	return v, nil
}
