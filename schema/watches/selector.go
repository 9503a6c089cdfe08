package watches

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"knockon.dev/knockon/schema/internal/expr"
	"knockon.dev/knockon/schema/internal/yamldoc"
)

// compileSelector checks the keys of a label selector, as far as they are written out, and compiles it.
func compileSelector(n *yamldoc.Node, env *expr.Env) (*value, error) {
	if n.Kind != yamldoc.Scalar {
		if err := checkKeys(n, "a selector", "matchLabels", "matchExpressions"); err != nil {
			return nil, err
		}
	}
	if requirements := n.Get("matchExpressions"); requirements != nil {
		for _, item := range requirements.Items {
			if item.Kind == yamldoc.Scalar {
				continue
			}
			if err := checkKeys(item, "an item of matchExpressions", "key", "operator", "values"); err != nil {
				return nil, err
			}
		}
	}
	return compiler{env: env, names: true}.compile(n)
}

// evalSelector returns nil, which chooses nothing, where expressions leave the selector empty.
// Only one that is written empty chooses everything.
func evalSelector(v *value, vars map[string]any, budget *expr.Budget) (labels.Selector, error) {
	result, _, err := v.eval(vars, budget)
	if err != nil {
		return nil, err
	}
	selector, err := toSelector(result)
	switch {
	case errors.Is(err, expr.ErrMissing):
		return nil, v.failf("%w", err)
	case err != nil && v.isFixed():
		return nil, v.failf("not a valid selector: %w", err)
	case err != nil: // the library's message quotes the values
		return nil, v.failf("not a valid selector: want matchLabels or matchExpressions, with valid label keys and values")
	case selector.Empty() && v.hasExpression():
		return nil, nil
	}
	return selector, nil
}

func toSelector(v any) (labels.Selector, error) {
	v, err := scalarsAsText(v, false)
	if err != nil {
		return nil, err
	}
	switch v := v.(type) {
	case nil:
		return labels.Everything(), nil
	case string:
		return labels.Parse(v)
	case map[string]any:
		var selector metav1.LabelSelector
		if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(v, &selector, true); err != nil {
			return nil, err
		}
		for _, r := range selector.MatchExpressions {
			if r.Operator == metav1.LabelSelectorOpIn && len(r.Values) == 0 {
				return nil, fmt.Errorf("%w: the operator In has no values", expr.ErrMissing)
			}
		}
		return metav1.LabelSelectorAsSelector(&selector)
	}
	return nil, fmt.Errorf("want a map or text, not %s", describe(v))
}

// scalarsAsText makes text of the numbers and booleans inside a selector, in place.
// A null inside it counts as a missing field, so that it never widens the choice.
func scalarsAsText(v any, inside bool) (_ any, err error) {
	switch v := v.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			if v[key], err = scalarsAsText(v[key], true); err != nil {
				return nil, err
			}
		}
	case []any:
		for i := range v {
			if v[i], err = scalarsAsText(v[i], true); err != nil {
				return nil, err
			}
		}
	case nil:
		if inside {
			return nil, fmt.Errorf("%w: a part of the selector is empty", expr.ErrMissing)
		}
	default:
		if inside {
			return expr.Format(v)
		}
	}
	return v, nil
}
