package expr

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"knockon.dev/knockon/schema/internal/yamldoc"
)

// Eval returns a fresh JSON value. ok is false if an expression gave an empty optional.
func (t *Text) Eval(vars map[string]any, budget *Budget) (value any, ok bool, err error) {
	if t.IsWhole() {
		return t.parts[0].code.eval(vars, budget)
	}
	var out strings.Builder
	for _, p := range t.parts {
		if !p.isCode {
			out.WriteString(p.text)
			if err := budget.Emit(len(p.text)); err != nil {
				return nil, false, err
			}
			continue
		}
		v, ok, err := p.code.eval(vars, budget)
		if !ok {
			return nil, false, err
		}
		text, err := Format(v)
		if err != nil {
			return nil, false, fmt.Errorf("%s: %w", quote(p.text), err)
		}
		out.WriteString(text)
	}
	return out.String(), true, nil
}

// Format returns a JSON scalar as text.
func Format(v any) (string, error) {
	switch v := v.(type) {
	case string:
		return v, nil
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64), nil
	case bool, int64:
		return fmt.Sprint(v), nil
	case nil:
		return "", fmt.Errorf("%w: null cannot be part of a text", ErrMissing)
	}
	return "", errors.New("a list or map cannot be part of a text; use join() or json.encode()")
}

func (p *program) eval(vars map[string]any, budget *Budget) (value any, ok bool, err error) {
	result, details, err := p.run.Eval(vars)
	if err != nil {
		err = p.redact(err)
	} else if err = budget.spend(details); err == nil {
		value, ok, err = toJSON(result, budget)
	}
	if err != nil {
		return nil, false, fmt.Errorf("%s: %w", quote(p.source), err)
	}
	return value, ok, nil
}

func toJSON(v ref.Val, budget *Budget) (value any, ok bool, err error) {
	text, _ := v.(types.String)
	if err := budget.Emit(len(text)); err != nil {
		return nil, false, err
	}
	switch v := v.(type) {
	case *types.Optional:
		if !v.HasValue() {
			return nil, false, nil
		}
		return toJSON(v.GetValue(), budget)
	case traits.Lister:
		value, err = listToJSON(v, budget)
	case traits.Mapper:
		value, err = mapToJSON(v, budget)
	default:
		value, err = scalarToJSON(v)
	}
	return value, err == nil, err
}

func scalarToJSON(v ref.Val) (any, error) {
	switch v := v.(type) {
	case types.Null:
		return nil, nil
	case types.Bool, types.Int:
		return v.Value(), nil
	case types.String:
		if utf8.ValidString(string(v)) {
			return string(v), nil
		}
	case types.Uint:
		if v <= math.MaxInt64 {
			return int64(v), nil
		}
	case types.Double:
		if n, finite := yamldoc.Number(float64(v)); finite {
			return n, nil
		}
	case types.Timestamp, types.Duration:
		return v.ConvertToType(types.StringType).Value(), nil
	case types.Bytes:
		return nil, errors.New("the result is bytes; use string() or base64.encode()")
	}
	return nil, fmt.Errorf("JSON cannot hold this %s", v.Type().TypeName())
}

func listToJSON(list traits.Lister, budget *Budget) ([]any, error) {
	items := []any{}
	for it := list.Iterator(); it.HasNext() == types.True; {
		item, ok, err := toJSON(it.Next(), budget)
		if err != nil {
			return nil, err
		}
		if ok {
			items = append(items, item)
		}
	}
	return items, nil
}

func mapToJSON(m traits.Mapper, budget *Budget) (map[string]any, error) {
	fields := map[string]any{}
	// In key order, so that of two errors the same one is reported each time.
	for it := (orderedMap{m}).Iterator(); it.HasNext() == types.True; {
		key, isText := it.Next().(types.String)
		if !isText {
			return nil, errors.New("the keys of a map must be text; use string()")
		}
		if err := budget.Emit(len(key)); err != nil {
			return nil, err
		}
		v, ok, err := toJSON(m.Get(key), budget)
		if err != nil {
			return nil, err
		}
		if ok {
			fields[string(key)] = v
		}
	}
	return fields, nil
}
