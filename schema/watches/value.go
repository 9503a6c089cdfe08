package watches

import (
	"slices"
	"strings"

	"knockon.dev/knockon/schema/internal/expr"
	"knockon.dev/knockon/schema/internal/yamldoc"
)

// value is a piece of YAML with its expressions compiled. Their results fill
// the parsed tree and are never parsed again, so users' text stays text.
type value struct {
	yamldoc.Pos
	kind    yamldoc.Kind
	literal any        // a scalar without an expression
	text    *expr.Text // a scalar with one
	keys    []string   // a map's
	members []*value   // a list's items, or a map's values
}

// compiler turns YAML into values.
type compiler struct {
	env *expr.Env
	// names is set for names and labels, where 007 is text and an expression may give a list of names.
	names bool
}

func (c compiler) compile(n *yamldoc.Node) (*value, error) {
	v := &value{Pos: n.Pos, kind: n.Kind, literal: n.Scalar}
	members := n.Items
	for _, f := range n.Fields {
		if strings.Contains(f.Key, "${") {
			return nil, f.Errorf("the key %q holds an expression, but only values may; let one expression give the whole map", f.Key)
		}
		v.keys, members = append(v.keys, f.Key), append(members, f.Value)
	}
	for _, member := range members {
		compiled, err := c.compile(member)
		if err != nil {
			return nil, err
		}
		v.members = append(v.members, compiled)
	}

	source, isText := n.Scalar.(string)
	compileText := c.env.Compile
	if c.names && n.Scalar != nil {
		source, isText, compileText = strings.TrimSpace(n.Text), true, c.env.CompileNames
	}
	if !isText {
		return v, nil
	}
	text, err := compileText(source)
	if err != nil {
		return nil, n.Errorf("%w", err)
	}
	if literal, ok := text.Literal(); ok {
		v.literal = literal
	} else {
		v.literal, v.text = nil, text
	}
	return v, nil
}

// eval returns a fresh JSON value. ok is false for an empty optional, and for a nil v.
func (v *value) eval(vars map[string]any, budget *expr.Budget) (result any, ok bool, err error) {
	if v == nil {
		return nil, false, nil
	}
	if v.text != nil {
		if result, ok, err = v.text.Eval(vars, budget); err != nil {
			return nil, false, v.Errorf("%w", err)
		}
		return result, ok, nil
	}
	literalText, _ := v.literal.(string)
	if err := budget.Emit(len(literalText)); err != nil {
		return nil, false, v.Errorf("%w", err)
	}
	if v.kind == yamldoc.Scalar {
		return v.literal, true, nil
	}
	items, fields := []any{}, make(map[string]any, len(v.keys))
	for i, member := range v.members {
		switch result, ok, err := member.eval(vars, budget); {
		case err != nil:
			return nil, false, err
		case ok && v.kind == yamldoc.Map:
			fields[v.keys[i]] = result
		case ok:
			items = append(items, result)
		}
	}
	if v.kind == yamldoc.Map {
		return fields, true, nil
	}
	return items, true, nil
}

// get returns the value under a key of a map, or nil. It may be called on nil.
func (v *value) get(key string) *value {
	if v == nil {
		return nil
	}
	if i := slices.Index(v.keys, key); i >= 0 {
		return v.members[i]
	}
	return nil
}

// read is a read and the expression that makes it.
type read struct {
	expr.Read
	by *value
}

// reads returns what the expressions in v read. It may be called on nil.
func (v *value) reads() []read {
	if v == nil {
		return nil
	}
	var all []read
	if v.text != nil {
		all = v.attribute(v.text.Reads())
	}
	for _, member := range v.members {
		all = append(all, member.reads()...)
	}
	return all
}

func (v *value) attribute(reads []expr.Read) []read {
	attributed := make([]read, len(reads))
	for i, r := range reads {
		attributed[i] = read{r, v}
	}
	return attributed
}

// isFixed reports whether v is literal or made only from vars.
func (v *value) isFixed() bool {
	return !slices.ContainsFunc(v.reads(), func(r read) bool { return r.Variable != varsVar })
}

// failf returns an error that names the file, line and expression of v.
func (v *value) failf(format string, args ...any) error {
	if v.text == nil {
		return v.Errorf(format, args...)
	}
	return v.Errorf("%s: "+format, append([]any{v.text}, args...)...)
}

// describe names the type of a JSON value, for a message that must not hold the value.
func describe(v any) string {
	switch v.(type) {
	case nil:
		return "null"
	case string:
		return "text"
	case bool:
		return "a boolean"
	case []any:
		return "a list"
	case map[string]any:
		return "a map"
	}
	return "a number"
}

func (v *value) hasExpression() bool {
	return v.text != nil || slices.ContainsFunc(v.members, (*value).hasExpression)
}
