package watches

import (
	"slices"

	"knockon.dev/knockon/schema"
	"knockon.dev/knockon/schema/internal/expr"
	"knockon.dev/knockon/schema/internal/yamldoc"
)

func (l *entryLoader) loadDependencies() error {
	for _, n := range listAt(l.node, "dependsOn") {
		d, err := l.loadDependency(n)
		if err != nil {
			return err
		}
		l.DependsOn = append(l.DependsOn, d)
	}
	return nil
}

func (l *entryLoader) loadDependency(n *yamldoc.Node) (*Dependency, error) {
	if err := checkKeys(n, "a dependency", slices.Concat(choiceKeys, []string{"fields", "as", "optional"})...); err != nil {
		return nil, err
	}
	r, err := l.loadReference(n)
	if err != nil {
		return nil, err
	}
	d := &Dependency{Reference: *r}
	if d.Optional, err = boolAt(n, "optional", false); err != nil {
		return nil, err
	}
	for _, field := range listAt(n, "fields") {
		text, err := textOf(field, "a path in fields")
		if err != nil {
			return nil, err
		}
		path, err := schema.ParsePath(text)
		if err != nil {
			return nil, field.Errorf("%w", err)
		}
		d.Fields = append(d.Fields, path)
	}
	if d.As, err = textAt(n, "as"); d.As == "" {
		return d, err
	}
	if d.As == itemVar {
		return nil, n.Get("as").Errorf("as: the name %q is taken by for-each", itemVar)
	}
	if l.env, err = l.env.With(d.As, d.form); err != nil {
		return nil, n.Get("as").Errorf("as: %w", err)
	}
	return d, nil
}

func (l *entryLoader) loadReference(n *yamldoc.Node) (*Reference, error) {
	kind, err := loadKind(n)
	if err != nil {
		return nil, err
	}
	r := &Reference{Origin: n.String(), Kind: kind}
	if r.namespace, err = l.loadPart(n, "namespace"); err != nil {
		return nil, err
	}
	if r.name, err = l.loadPart(n, "name"); err != nil {
		return nil, err
	}
	if r.selector, err = l.loadPart(n, "selector"); err != nil {
		return nil, err
	}
	if r.name != nil && r.selector != nil {
		return nil, r.selector.Errorf("give a name or a selector, not both")
	}
	r.HasNamespace = r.namespace != nil
	r.OwnNamespace = r.namespace == nil || n.Get("namespace").Scalar == "${metadata.namespace}"
	r.ReadsInputs = slices.ContainsFunc(slices.Concat(r.namespace.reads(), r.name.reads(), r.selector.reads()), func(r read) bool {
		return slices.ContainsFunc(l.DependsOn, func(d *Dependency) bool { return d.As == r.Variable })
	})
	r.form = formOf(r.name)
	r.tenantNamespace = isTenantText(r.namespace)
	r.tenantChoice = isTenantText(r.name) || isTenantText(r.selector)
	if err := l.fix(r); err != nil {
		return nil, err
	}
	return r, l.checkReach(r)
}

// loadPart compiles the namespace, name or selector of a reference, and returns nil if the key is not there.
func (l *entryLoader) loadPart(reference *yamldoc.Node, key string) (v *value, err error) {
	switch n := reference.Get(key); {
	case n == nil:
		return nil, nil
	case n.IsNull() || n.Scalar == "":
		return nil, n.Errorf("%s is empty; give it a value or take the key out", key)
	case key == "selector":
		v, err = compileSelector(n, l.env)
	case n.Kind == yamldoc.Map || n.Kind == yamldoc.List && key == "namespace":
		return nil, n.Errorf("%s must be text, not %s", key, n.Describe())
	default:
		v, err = compiler{env: l.env, names: true}.compile(n)
	}
	if err != nil {
		return nil, err
	}
	return v, l.notePublic(v, "a "+key)
}

func formOf(name *value) expr.Form {
	switch {
	case name == nil || name.kind == yamldoc.List || name.text != nil && name.text.IsList():
		return expr.ObjectList
	case name.text != nil && name.text.IsWhole():
		return expr.ObjectOrList
	}
	return expr.Object
}

// isTenantText reports whether whoever writes the object has a say in v. They have none in its namespace.
func isTenantText(v *value) bool {
	return slices.ContainsFunc(v.reads(), func(r read) bool {
		keys, isOwn := r.ownKeys()
		isNamespace := isOwn && slices.Equal(keys, []string{"metadata", "namespace"})
		return r.Variable != varsVar && !isNamespace
	})
}

// fix evaluates the parts of r that are the same for every object.
// Here a missing field is a mistake, as it can only be missing from vars.
func (l *entryLoader) fix(r *Reference) (err error) {
	vars, budget := map[string]any{varsVar: l.vars}, &expr.Budget{}
	if r.namespace.isFixed() {
		if r.FixedNamespace, err = r.evalNamespace(vars, budget); err != nil {
			return err
		}
	}
	if r.isEveryObject() || !r.name.isFixed() || !r.selector.isFixed() {
		return nil
	}
	if _, _, err := r.name.eval(vars, budget); err != nil {
		return err
	}
	chosen, err := r.choose(vars, budget)
	r.FixedSelector = chosen.Selector
	if r.name != nil {
		r.FixedNames = append([]string{}, chosen.Names...)
	}
	return err
}

// checkReach refuses now what Resolve would refuse later, where the scopes of the kinds are known without a cluster.
func (e *Entry) checkReach(r *Reference) error {
	own, ownKnown := schema.Builtin(e.Kind)
	other, otherKnown := schema.Builtin(r.Kind)
	if ownKnown && !own.Namespaced && other.Namespaced && r.isNamed() && !r.HasNamespace {
		return r.errNeedsNamespace()
	}
	if !own.Namespaced && e.Namespace == "" {
		return nil
	}
	elsewhere := r.FixedNamespace != "" && r.FixedNamespace != e.Namespace
	clusterScoped := otherKnown && !other.Namespaced
	if r.tenantNamespace || (elsewhere || clusterScoped) && r.tenantChoice || elsewhere && r.isEveryObject() {
		return r.errTenancy()
	}
	return nil
}
