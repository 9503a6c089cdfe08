package expr

import (
	"fmt"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

const (
	callCostLimit  = 1_000_000 // what Kubernetes allows one CEL call
	totalCostLimit = 5_000_000
	outputLimit    = 32 << 20
	valueOverhead  = 16 // bytes counted for each value, beside its text
)

var (
	errCallCost  = fmt.Errorf("it costs more than the limit of %d for one expression", callCostLimit)
	errTotalCost = fmt.Errorf("together the expressions cost more than the limit of %d for one object", totalCostLimit)
	errOutput    = fmt.Errorf("the output is larger than the limit of %d MiB for one object", outputLimit>>20)
)

// Budget bounds the cost and the output of a series of evaluations. The zero value is a full budget.
type Budget struct {
	cost  uint64
	bytes int
}

// Emit counts one value of output that holds so many bytes of text.
func (b *Budget) Emit(bytes int) error {
	if b.bytes += valueOverhead + bytes; b.bytes > outputLimit {
		return errOutput
	}
	return nil
}

func (b *Budget) spend(details *cel.EvalDetails) error {
	if cost := details.ActualCost(); cost != nil {
		b.cost += *cost
	}
	if b.cost > totalCostLimit {
		return errTotalCost
	}
	return nil
}

// callCosts prices the calls that CEL would count as 1 whatever their size.
type callCosts struct{}

func (callCosts) CallCost(function, _ string, _ []ref.Val, result ref.Val) *uint64 {
	switch result := result.(type) {
	case orderedMap:
		size, _ := result.Size().(types.Int)
		return new(uint64(max(size, 1)))
	case types.String:
		// CEL prices + only where the types of its operands are known at compile time.
		if function == operators.Add || strings.HasSuffix(function, ".encode") {
			return new(uint64(1 + len(result)/10))
		}
	}
	return nil
}

// boundedStringFunctions replaces the two functions whose result can be the product of their inputs' sizes.
// CEL charges for a call when it has returned, by which time two fields of a spec could have taken all memory.
func boundedStringFunctions() []cel.EnvOption {
	text, texts := cel.StringType, cel.ListType(cel.StringType)
	return []cel.EnvOption{
		cel.Function("replace",
			cel.MemberOverload("string_replace_string_string", []*cel.Type{text, text, text}, text, cel.FunctionBinding(replace)),
			cel.MemberOverload("string_replace_string_string_int", []*cel.Type{text, text, text, cel.IntType}, text, cel.FunctionBinding(replace))),
		cel.Function("join",
			cel.MemberOverload("list_join", []*cel.Type{texts}, text, cel.FunctionBinding(join)),
			cel.MemberOverload("list_join_string", []*cel.Type{texts, text}, text, cel.FunctionBinding(join))),
	}
}

func replace(args ...ref.Val) ref.Val {
	s, from, to := stringArg(args, 0), stringArg(args, 1), stringArg(args, 2)
	n := strings.Count(s, from)
	if most, ok := args[len(args)-1].(types.Int); ok && most >= 0 {
		n = min(n, int(most))
	}
	if len(s)+n*(len(to)-len(from)) > outputLimit {
		return types.WrapErr(errOutput)
	}
	return types.String(strings.Replace(s, from, to, n))
}

func join(args ...ref.Val) ref.Val {
	list, ok := args[0].(traits.Lister)
	if !ok {
		return types.NoSuchOverloadErr()
	}
	separator, size := stringArg(args, 1), 0
	var elements []string
	for it := list.Iterator(); it.HasNext() == types.True; {
		s, ok := it.Next().(types.String)
		if !ok {
			return types.NoSuchOverloadErr()
		}
		if size += len(s) + len(separator); size > outputLimit {
			return types.WrapErr(errOutput)
		}
		elements = append(elements, string(s))
	}
	return types.String(strings.Join(elements, separator))
}

func stringArg(args []ref.Val, i int) string {
	if i >= len(args) {
		return ""
	}
	s, _ := args[i].(types.String)
	return string(s)
}
