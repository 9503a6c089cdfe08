package expr

import (
	"encoding/json"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"
	"sigs.k8s.io/yaml"
)

// encoders gives CEL's base64, with json.encode and yaml.encode of our own.
// CEL's versions of those write maps in random order, and cost more than any limit.
func encoders() []cel.EnvOption {
	return []cel.EnvOption{ext.Encoders(ext.EncodersVersion(0)), encoder("json.encode", marshalJSON), encoder("yaml.encode", yaml.Marshal)}
}

func encoder(name string, marshal func(any) ([]byte, error)) cel.EnvOption {
	return cel.Function(name, cel.Overload(name, []*cel.Type{cel.DynType}, cel.StringType, cel.UnaryBinding(func(v ref.Val) ref.Val {
		value, _, err := toJSON(v, &Budget{})
		if err != nil {
			return types.WrapErr(err)
		}
		text, err := marshal(value)
		if err != nil {
			return types.WrapErr(err)
		}
		return types.String(text)
	})))
}

// marshalJSON leaves <, > and & as they are.
func marshalJSON(v any) ([]byte, error) {
	var out strings.Builder
	e := json.NewEncoder(&out)
	e.SetEscapeHTML(false)
	err := e.Encode(v)
	return []byte(strings.TrimSuffix(out.String(), "\n")), err
}
