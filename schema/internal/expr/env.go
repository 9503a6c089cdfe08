// Package expr compiles and evaluates text that holds CEL inside ${...}, and finds out what it reads.
// Its run-time errors never hold a value, because the value may be a Secret's.
package expr

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"
)

// Env is a set of variables that expressions may use. It is immutable.
type Env struct {
	vars map[string]flow
	cel  func() (*cel.Env, error) // built when the first expression needs it
}

// Form is what a variable holds.
type Form uint8

// The forms of a variable.
const (
	Object Form = iota
	ObjectList
	ObjectOrList
)

var library = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(slices.Concat([]cel.EnvOption{
		cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true), cel.DefaultUTCTimeZone(true),
		ext.Strings(), ext.Lists(), ext.Math(), ext.Sets(), ext.Bindings(), ext.TwoVarComprehensions(),
		orderedFunction(),
	}, encoders(), boundedStringFunctions())...)
})

// NewEnv returns an environment of variables that each hold an object.
func NewEnv(names ...string) *Env {
	vars := map[string]flow{}
	for _, name := range names {
		vars[name] = flow{{variable: name}}
	}
	return newEnv(vars)
}

func newEnv(vars map[string]flow) *Env {
	return &Env{vars: vars, cel: sync.OnceValues(func() (*cel.Env, error) {
		base, err := library()
		if err != nil {
			return nil, err
		}
		var options []cel.EnvOption
		for name := range vars {
			options = append(options, cel.Variable(name, cel.DynType))
		}
		return base.Extend(options...)
	})}
}

func (e *Env) with(name string, holds flow) *Env {
	vars := maps.Clone(e.vars)
	vars[name] = holds
	return newEnv(vars)
}

var (
	identifier = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	// reserved are CEL's keywords, type names and function namespaces.
	reserved = strings.Fields(`as break const continue else false for function if import in let loop namespace null
		package return true var void while bool bytes double dyn int list map null_type optional_type string type uint
		base64 cel json lists math optional sets strings yaml`)
)

// With returns e and one more variable.
func (e *Env) With(name string, form Form) (*Env, error) {
	if _, taken := e.vars[name]; taken {
		return nil, fmt.Errorf("the name %q is taken", name)
	}
	if !identifier.MatchString(name) {
		return nil, fmt.Errorf("%q cannot stand in an expression: want letters, digits and _", name)
	}
	if slices.Contains(reserved, name) {
		return nil, fmt.Errorf("%q is a reserved word in expressions", name)
	}
	o := origin{variable: name, maybeList: form == ObjectOrList}
	if form == ObjectList {
		o.lists = 1
	}
	return e.with(name, flow{o}), nil
}

// WithElement returns e and a variable for each element of the list that t gives, and what finding
// those elements reads. A read of the variable is reported as a read of where the element came from.
func (e *Env) WithElement(name string, t *Text) (*Env, []Read) {
	var a analysis
	var elements flow
	for _, p := range t.parts {
		if p.code != nil {
			elements = append(elements, a.elements(a.walk(p.code.root, e.vars))...)
		}
	}
	return e.with(name, elements), a.reads
}

// program is one compiled expression.
type program struct {
	source string
	root   ast.Expr
	isList bool
	words  map[string]bool // the field names and strings that are written in it
	run    cel.Program
}

func (e *Env) compile(source string, lenient bool) (*program, error) {
	env, err := e.cel()
	if err != nil {
		return nil, err
	}
	parsed, issues := env.Parse(source)
	if issues.Err() != nil {
		return nil, e.explain(issues)
	}
	tree := newRewriter(parsed.NativeRep())
	if lenient {
		tree.skipMissingElements()
	}
	tree.orderComprehensions()
	checked, issues := env.Check(parsed)
	if issues.Err() != nil {
		return nil, e.explain(issues)
	}
	run, err := env.Program(checked, cel.CostLimit(callCostLimit), cel.CostTracking(callCosts{}))
	if err != nil {
		return nil, err
	}
	root := checked.NativeRep().Expr()
	return &program{source, root, checked.OutputType().Kind() == types.ListKind, wordsOf(root), run}, nil
}

var undeclared = regexp.MustCompile(`^undeclared reference to '([^']*)'`)

func (e *Env) explain(issues *cel.Issues) error {
	message := issues.Errors()[0].Message
	if name := undeclared.FindStringSubmatch(message); name != nil {
		return fmt.Errorf("unknown name %q; the variables here are %s, and $${ writes a literal ${",
			name[1], strings.Join(slices.Sorted(maps.Keys(e.vars)), ", "))
	}
	return errors.New(message)
}

func wordsOf(root ast.Expr) map[string]bool {
	words := map[string]bool{}
	ast.PreOrderVisit(root, ast.NewExprVisitor(func(e ast.Expr) {
		if e.Kind() == ast.SelectKind {
			words[e.AsSelect().FieldName()] = true
		} else if s, ok := e.AsLiteral().(types.String); ok {
			words[string(s)] = true
		}
	}))
	return words
}
