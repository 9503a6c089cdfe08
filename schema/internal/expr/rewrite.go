package expr

import (
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
)

// rewriter changes a parsed expression in place, before it is checked.
type rewriter struct {
	ast.ExprFactory
	root   ast.Expr
	lastID int64
}

func newRewriter(tree *ast.AST) *rewriter {
	return &rewriter{ast.NewExprFactory(), tree.Expr(), ast.MaxID(tree)}
}

func (r *rewriter) newID() int64 {
	r.lastID++
	return r.lastID
}

// orderComprehensions sends the range of every comprehension through the ordered function.
// That covers maps which the expression builds itself, as sorting the inputs would not.
func (r *rewriter) orderComprehensions() {
	ast.PostOrderVisit(r.root, ast.NewExprVisitor(func(e ast.Expr) {
		if e.Kind() != ast.ComprehensionKind || e.AsComprehension().IterRange().Kind() == ast.ListKind {
			return
		}
		c := e.AsComprehension()
		e.SetKindCase(r.NewComprehensionTwoVar(e.ID(), r.NewCall(r.newID(), ordered, c.IterRange()),
			c.IterVar(), c.IterVar2(), c.AccuVar(), c.AccuInit(), c.LoopCondition(), c.LoopStep(), c.Result()))
	}))
}

// skipMissingElements turns an outermost list.map(x, x.a.b) into list.map(x, x.?a.?b).
func (r *rewriter) skipMissingElements() {
	if r.root.Kind() != ast.ComprehensionKind {
		return
	}
	step := r.root.AsComprehension().LoopStep()
	if step.AsCall().FunctionName() == operators.Conditional { // map with a filter
		step = step.AsCall().Args()[1]
	}
	if step.AsCall().FunctionName() != operators.Add {
		return
	}
	for _, element := range step.AsCall().Args()[1].AsList().Elements() {
		r.selectOptionally(element)
	}
}

func (r *rewriter) selectOptionally(e ast.Expr) {
	if e.Kind() != ast.SelectKind || e.AsSelect().IsTestOnly() {
		return
	}
	operand, field := e.AsSelect().Operand(), types.String(e.AsSelect().FieldName())
	r.selectOptionally(operand)
	e.SetKindCase(r.NewCall(e.ID(), operators.OptSelect, operand, r.NewLiteral(r.newID(), field)))
}
