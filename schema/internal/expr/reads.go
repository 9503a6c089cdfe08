package expr

import (
	"maps"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
)

// Read is one use of a variable. For a list of objects, it is a use of each element.
type Read struct {
	Variable string
	Use      Use
	Keys     []string // for Value: the path; empty for the whole object
}

// Use is how much of a variable a Read takes.
type Use uint8

// The uses of a variable. Only Value reads anything inside an object.
const (
	Value    Use = iota
	Presence     // whether it is there
	AsList       // an ObjectOrList variable is taken for a list
	AsObject     // an ObjectOrList variable is taken for an object
)

// origin is a part of a variable that a value may be, or may have been computed from.
type origin struct {
	variable  string
	keys      []string
	lists     int  // the value is this many lists around the part; only whole objects are followed into lists
	maybeList bool // the value is an ObjectOrList variable
	computed  bool // the value was computed from the part, so a select on it narrows nothing
}

// flow is all the origins of a value.
type flow []origin

// analysis follows parts of variables through an expression. A select narrows a part;
// anything that it does not know to be harmless reads the whole part.
type analysis struct{ reads []Read }

func (a *analysis) note(o origin, use Use) {
	a.reads = append(a.reads, Read{o.variable, use, o.keys})
}

// consume reads all of a value, and returns the flow of a result that is computed from it.
func (a *analysis) consume(f flow) flow {
	var out flow
	for _, o := range f {
		a.note(o, Value)
		out = out.with(origin{variable: o.variable, keys: o.keys, computed: true})
	}
	return out
}

func (f flow) with(origins ...origin) flow {
	for _, o := range origins {
		if !slices.ContainsFunc(f, o.equal) {
			f = append(slices.Clip(f), o)
		}
	}
	return f
}

func (o origin) equal(p origin) bool {
	return o.variable == p.variable && slices.Equal(o.keys, p.keys) &&
		o.lists == p.lists && o.maybeList == p.maybeList && o.computed == p.computed
}

func (o origin) isWhole() bool { return !o.computed && len(o.keys) == 0 }

// follow passes on what next makes of each origin, and consumes those that next turns down.
func (a *analysis) follow(f flow, next func(origin) (origin, bool)) flow {
	var out flow
	for _, o := range f {
		if narrowed, ok := next(o); ok {
			out = out.with(narrowed)
		} else {
			out = out.with(a.consume(flow{o})...)
		}
	}
	return out
}

func (a *analysis) field(f flow, key string) flow {
	return a.follow(f, func(o origin) (origin, bool) {
		if o.maybeList {
			a.note(o, AsObject)
		}
		return origin{variable: o.variable, keys: append(slices.Clip(o.keys), key)}, !o.computed && o.lists == 0
	})
}

// list keeps what is a list of whole objects, and consumes the rest.
func (a *analysis) list(f flow) flow {
	return a.follow(f, func(o origin) (origin, bool) {
		if o.maybeList {
			a.note(o, AsList)
			o.maybeList, o.lists = false, 1
		}
		if o.lists > 0 {
			a.note(o, Presence)
		}
		return o, o.lists > 0
	})
}

func (a *analysis) elements(f flow) flow {
	return a.follow(a.list(f), func(o origin) (origin, bool) {
		o.lists--
		return o, o.lists >= 0
	})
}

// computedPart drops the whole objects from f, whose presence alone has been looked at.
func (a *analysis) computedPart(f flow) flow {
	var rest flow
	for _, o := range f {
		if o.isWhole() {
			a.note(o, Presence)
		} else {
			rest = append(rest, o)
		}
	}
	return a.consume(rest)
}

type scope map[string]flow

// walk returns the flow of e, given the flows of the environment's variables.
func (a *analysis) walk(e ast.Expr, globals scope) flow {
	names := maps.Clone(globals)
	for name, f := range globals {
		names["."+name] = f // CEL's way to reach a variable that is shadowed
	}
	return a.expr(e, names)
}

func (a *analysis) expr(e ast.Expr, names scope) flow {
	switch e.Kind() {
	case ast.IdentKind:
		return names[e.AsIdent()]
	case ast.SelectKind:
		selected := a.field(a.expr(e.AsSelect().Operand(), names), e.AsSelect().FieldName())
		if e.AsSelect().IsTestOnly() {
			return a.consume(selected)
		}
		return selected
	case ast.CallKind:
		return a.call(e.AsCall(), names)
	case ast.ComprehensionKind:
		return a.comprehension(e.AsComprehension(), names)
	case ast.ListKind:
		return a.follow(a.all(e.AsList().Elements(), names), func(o origin) (origin, bool) {
			o.lists++
			return o, o.isWhole() && !o.maybeList
		})
	case ast.MapKind:
		var parts []ast.Expr
		for _, entry := range e.AsMap().Entries() {
			parts = append(parts, entry.AsMapEntry().Key(), entry.AsMapEntry().Value())
		}
		return a.consume(a.all(parts, names))
	case ast.StructKind:
		var parts []ast.Expr
		for _, field := range e.AsStruct().Fields() {
			parts = append(parts, field.AsStructField().Value())
		}
		return a.consume(a.all(parts, names))
	default:
		return nil
	}
}

func (a *analysis) all(exprs []ast.Expr, names scope) flow {
	var out flow
	for _, e := range exprs {
		out = out.with(a.expr(e, names)...)
	}
	return out
}

func (a *analysis) call(call ast.CallExpr, names scope) flow {
	args := call.Args()
	if call.IsMemberFunction() {
		args = append([]ast.Expr{call.Target()}, args...)
	}
	switch function := call.FunctionName(); function {
	case ordered:
		return a.expr(args[0], names)
	case operators.Conditional:
		// The condition is read, but like a template's when it only chooses: its data is not in the result.
		a.consume(a.expr(args[0], names))
		return a.all(args[1:], names)
	case operators.Index, operators.OptIndex, operators.OptSelect:
		switch key := args[1].AsLiteral().(type) {
		case types.String:
			return a.field(a.expr(args[0], names), string(key))
		case types.Int:
			return a.elements(a.expr(args[0], names))
		}
	case operators.Equals, operators.NotEquals:
		if slices.ContainsFunc(args, isNull) {
			return a.computedPart(a.all(args, names))
		}
	case overloads.Size:
		return a.computedPart(a.list(a.all(args, names)))
	case operators.Add:
		return a.list(a.all(args, names))
	default:
		if strings.HasPrefix(function, "@sortBy") {
			a.consume(a.all(args[1:], names))
			return a.list(a.expr(args[0], names))
		}
	}
	return a.consume(a.all(args, names))
}

func isNull(e ast.Expr) bool { return e.AsLiteral() == types.NullValue }

func (a *analysis) comprehension(c ast.ComprehensionExpr, names scope) flow {
	over := a.expr(c.IterRange(), names)
	start := a.expr(c.AccuInit(), names)

	loop := maps.Clone(names)
	loop[c.AccuVar()] = start
	loop[c.IterVar()] = a.elements(over)
	if c.HasIterVar2() {
		loop[c.IterVar2()] = loop[c.IterVar()]
		loop[c.IterVar()] = a.computedPart(loop[c.IterVar2()]) // an index, or a key
	}
	a.consume(a.expr(c.LoopCondition(), loop))

	// One pass is enough: macros only add to their accumulator, and users cannot name it.
	after := maps.Clone(names)
	after[c.AccuVar()] = start.with(a.expr(c.LoopStep(), loop)...)
	return a.expr(c.Result(), after)
}
