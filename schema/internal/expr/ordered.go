package expr

import (
	"cmp"
	"slices"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// ordered names a function that users cannot write. It makes a map iterate in key order:
// in Go's order, a list made from a map would differ at each render and be rewritten at rest.
const ordered = "@ordered"

func orderedFunction() cel.EnvOption {
	t := cel.TypeParamType("T")
	return cel.Function(ordered, cel.Overload("ordered", []*cel.Type{t}, t, cel.UnaryBinding(func(v ref.Val) ref.Val {
		if m, ok := v.(traits.Mapper); ok {
			return orderedMap{m}
		}
		return v
	})))
}

type orderedMap struct{ traits.Mapper }

func (m orderedMap) Iterator() traits.Iterator {
	var keys []ref.Val
	for it := m.Mapper.Iterator(); it.HasNext() == types.True; {
		keys = append(keys, it.Next())
	}
	slices.SortFunc(keys, compareKeys)
	return types.NewRefValList(types.DefaultTypeAdapter, keys).Iterator()
}

func compareKeys(a, b ref.Val) int {
	if comparer, ok := a.(traits.Comparer); ok && a.Type() == b.Type() {
		order, _ := comparer.Compare(b).(types.Int)
		return int(order)
	}
	return cmp.Compare(a.Type().TypeName(), b.Type().TypeName())
}
