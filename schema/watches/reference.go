package watches

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"knockon.dev/knockon/schema"
	"knockon.dev/knockon/schema/internal/expr"
)

// Reference chooses objects of one kind: a dependency, or the target of a restart.
// The Fixed fields are set where that part is literal or made only from vars.
type Reference struct {
	Origin         string
	Kind           schema.KindRef
	HasNamespace   bool
	FixedNamespace string
	FixedNames     []string
	FixedSelector  labels.Selector
	// OwnNamespace says that the namespace is left out, or is just ${metadata.namespace}.
	OwnNamespace bool
	// ReadsInputs says that an expression reads a dependency.
	ReadsInputs bool

	namespace, name, selector *value
	namePath                  *schema.Path // a --trigger's ref, in place of name

	form expr.Form // what its variable holds
	// Whether the object's own text has a say in the namespace, and in the name or selector.
	tenantNamespace, tenantChoice bool
}

// Selection is what a Reference comes to for one object.
type Selection struct {
	Namespace string          // "" is cluster-scoped, or all namespaces
	Names     []string        // sorted and unique; none means no dependency
	Selector  labels.Selector // if not nil, it chooses in place of Names
}

// Contains reports whether obj, which must be of the reference's kind, is selected.
func (s Selection) Contains(obj *unstructured.Unstructured) bool {
	if s.Namespace != "" && s.Namespace != obj.GetNamespace() {
		return false
	}
	if s.Selector != nil {
		return matches(s.Selector, obj)
	}
	return slices.Contains(s.Names, obj.GetName())
}

// Resolve evaluates r for one object. namespaced says whether r.Kind is.
func (r *Reference) Resolve(s *Scope, namespaced bool) (Selection, error) {
	var budget expr.Budget
	chosen, err := r.choose(s.vars, &budget)
	if err != nil || chosen.Selector == nil && len(chosen.Names) == 0 {
		return Selection{}, unlessMissing(err)
	}
	if namespaced {
		namespace, err := r.evalNamespace(s.vars, &budget)
		if unlessMissing(err) != nil {
			return Selection{}, err
		}
		chosen.Namespace = cmp.Or(namespace, s.home)
	}

	switch nowhere := namespaced && chosen.Namespace == ""; {
	case nowhere && chosen.Selector == nil:
		return Selection{}, r.errNeedsNamespace()
	case nowhere && r.HasNamespace:
		return Selection{}, nil // a namespace that comes out empty never means all of them
	case s.tenant && chosen.Namespace != s.home && (r.tenantChoice || namespaced && r.tenantNamespace):
		return Selection{}, r.errTenancy()
	case s.tenant && chosen.Namespace != s.home && namespaced && r.isEveryObject():
		return Selection{}, r.errTenancy()
	}
	return chosen, nil
}

func (r *Reference) errNeedsNamespace() error {
	return fmt.Errorf("%s: the %s needs a namespace, because an object of a cluster-scoped kind has none of its own", r.Origin, r.Kind)
}

func (r *Reference) errTenancy() error {
	return fmt.Errorf("%s: a %s outside the object's own namespace needs a namespace and a name or selector that are literal or from vars",
		r.Origin, r.Kind)
}

func (r *Reference) isNamed() bool       { return r.name != nil || r.namePath != nil }
func (r *Reference) isEveryObject() bool { return !r.isNamed() && r.selector == nil }

// unlessMissing drops the error of an expression that read a missing field.
func unlessMissing(err error) error {
	if errors.Is(err, expr.ErrMissing) {
		return nil
	}
	return err
}

// choose evaluates the name or the selector.
func (r *Reference) choose(vars map[string]any, budget *expr.Budget) (chosen Selection, err error) {
	switch {
	case r.namePath != nil:
		self, _ := vars[selfVar].(map[string]any)
		found, _ := r.namePath.Get(self)
		if chosen.Names, err = appendNames(nil, found); err != nil {
			err = fmt.Errorf("%s: %s: %w", r.Origin, r.namePath, err)
		}
	case r.name != nil:
		chosen.Names, err = evalNames(r.name, vars, budget)
	case r.selector != nil:
		chosen.Selector, err = evalSelector(r.selector, vars, budget)
	default:
		chosen.Selector = labels.Everything()
	}
	slices.Sort(chosen.Names)
	chosen.Names = slices.Compact(chosen.Names)
	return chosen, err
}

// evalNames takes the items of a list one by one, so that a missing one does not hide the others.
func evalNames(v *value, vars map[string]any, budget *expr.Budget) ([]string, error) {
	items := v.members
	if len(items) == 0 {
		items = []*value{v}
	}
	var names []string
	for _, item := range items {
		result, _, err := item.eval(vars, budget)
		if unlessMissing(err) != nil {
			return nil, err
		}
		if names, err = appendNames(names, result); err != nil {
			return nil, item.failf("%w", err)
		}
	}
	return names, nil
}

func appendNames(names []string, v any) (_ []string, err error) {
	switch v := v.(type) {
	case nil:
		return names, nil
	case string:
		if v == "" {
			return names, nil
		}
		return append(names, v), checkName(v)
	case []any:
		for _, item := range v {
			if names, err = appendNames(names, item); err != nil {
				return nil, err
			}
		}
		return names, nil
	}
	return nil, fmt.Errorf("a name must be text or a list of text, not %s", describe(v))
}

// checkName applies the rule that all kinds share. Most are stricter, but a Role's name may hold a colon.
func checkName(name string) error {
	if len(name) > validation.DNS1123SubdomainMaxLength || len(content.IsPathSegmentName(name)) > 0 ||
		strings.ContainsFunc(name, unicode.IsControl) {
		return errors.New("not a valid name: it may not be . or .., hold /, % or a line break, or be longer than 253 characters")
	}
	return nil
}

func checkNamespace(namespace string) error {
	if len(validation.IsDNS1123Label(namespace)) > 0 {
		return errors.New("not a valid namespace: want up to 63 lower-case letters, digits and dashes")
	}
	return nil
}

func (r *Reference) evalNamespace(vars map[string]any, budget *expr.Budget) (string, error) {
	result, _, err := r.namespace.eval(vars, budget)
	if err != nil || result == nil || result == "" {
		return "", err
	}
	namespace, isText := result.(string)
	if !isText {
		return "", r.namespace.failf("a namespace must be text, not %s", describe(result))
	}
	if err := checkNamespace(namespace); err != nil {
		return "", r.namespace.failf("%w", err)
	}
	return namespace, nil
}

// givesList reports whether the reference's variable is a list for this object.
func (r *Reference) givesList(s *Scope) bool {
	if r.form != expr.ObjectOrList {
		return r.form == expr.ObjectList
	}
	name, _, _ := r.name.eval(s.vars, &expr.Budget{}) // Resolve reports the error
	_, isList := name.([]any)
	return isList
}
