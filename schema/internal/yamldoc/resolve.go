package yamldoc

import (
	"math"

	"go.yaml.in/yaml/v3"
)

// resolver turns the library's nodes into ours. An alias shares its anchor's node and is only
// weighed, so a file that would expand past the limits is refused without expanding it.
type resolver struct {
	file    string
	anchors map[*yaml.Node]*resolved // entered once the value has been read
	aliased weight
}

type resolved struct {
	node *Node
	weight
}

// weight is the size of a value with its aliases expanded.
type weight struct{ values, bytes, height int }

func (w *weight) include(child weight) {
	w.values += child.values
	w.bytes += child.bytes
	w.height = max(w.height, child.height+1)
}

func (r *resolver) pos(raw *yaml.Node) Pos { return Pos{r.file, raw.Line} }

func (r *resolver) resolve(raw *yaml.Node, depth int) (*resolved, error) {
	if depth > maxDepth {
		return nil, tooDeep(r.pos(raw))
	}
	out := &resolved{&Node{Pos: r.pos(raw)}, weight{values: 1, bytes: len(raw.Value)}}
	var err error
	switch raw.Kind {
	case yaml.AliasNode:
		return r.alias(raw, depth)
	case yaml.MappingNode:
		err = r.fields(out, raw, depth)
	case yaml.SequenceNode:
		err = r.items(out, raw, depth)
	default:
		err = scalar(out.node, raw)
	}
	if raw.Anchor != "" {
		r.anchors[raw] = out
	}
	return out, err
}

func (r *resolver) alias(raw *yaml.Node, depth int) (*resolved, error) {
	target := r.anchors[raw.Alias]
	if target == nil {
		return nil, r.pos(raw).Errorf("the alias *%s is inside its own anchor", raw.Value)
	}
	if depth+target.height > maxDepth {
		return nil, tooDeep(r.pos(raw))
	}
	r.aliased.include(target.weight)
	if r.aliased.values > maxAliasValues || r.aliased.bytes > maxAliasBytes {
		return nil, r.pos(raw).Errorf("aliases expand past the limit of %d values or %d MiB", maxAliasValues, maxAliasBytes>>20)
	}
	return target, nil
}

func (r *resolver) items(out *resolved, raw *yaml.Node, depth int) error {
	out.node.Kind = List
	for _, rawItem := range raw.Content {
		item, err := r.resolve(rawItem, depth+1)
		if err != nil {
			return err
		}
		out.include(item.weight)
		out.node.Items = append(out.node.Items, item.node)
	}
	return nil
}

func (r *resolver) fields(out *resolved, raw *yaml.Node, depth int) error {
	out.node.Kind = Map
	lines := make(map[string]int, len(raw.Content)/2)
	var merged []*Node
	for i := 0; i < len(raw.Content); i += 2 {
		at := r.pos(raw.Content[i])
		key, err := r.resolve(raw.Content[i], depth+1)
		if err != nil {
			return err
		}
		if key.node.Kind != Scalar {
			return at.Errorf("a key must be text, not %s; a value that starts with {{ needs quotes", key.node.Describe())
		}
		value, err := r.resolve(raw.Content[i+1], depth+1)
		if err != nil {
			return err
		}
		out.include(key.weight)
		out.include(value.weight)

		switch first, repeated := lines[key.node.Text]; {
		case raw.Content[i].Tag == "!!merge" && value.node.Kind == List:
			merged = append(merged, value.node.Items...)
		case raw.Content[i].Tag == "!!merge":
			merged = append(merged, value.node)
		case repeated:
			return at.Errorf("duplicate key %q, first on line %d", key.node.Text, first)
		default:
			lines[key.node.Text] = at.Line
			out.node.Fields = append(out.node.Fields, Field{at, key.node.Text, value.node})
		}
	}
	for _, source := range merged {
		if source.Kind != Map {
			return out.node.Errorf("<< merges a map or a list of maps, not %s", source.Describe())
		}
		for _, f := range source.Fields {
			if _, set := lines[f.Key]; !set {
				lines[f.Key] = f.Line
				out.node.Fields = append(out.node.Fields, f)
			}
		}
	}
	return nil
}

// oldBooleans are booleans in YAML 1.1, which kubectl and Ansible read.
var oldBooleans = map[string]bool{
	"y": true, "Y": true, "yes": true, "Yes": true, "YES": true, "on": true, "On": true, "ON": true,
	"n": false, "N": false, "no": false, "No": false, "NO": false, "off": false, "Off": false, "OFF": false,
}

func scalar(n *Node, raw *yaml.Node) error {
	n.Text, n.Scalar = raw.Value, raw.Value
	tag := raw.ShortTag()
	if b, ok := oldBooleans[raw.Value]; ok && (raw.Style == 0 || tag == "!!bool") {
		n.Scalar = b
		return nil
	}
	switch tag {
	case "!!str", "!!timestamp", "!!merge":
		return nil
	case "!!null", "!!bool", "!!int", "!!float", "!!binary":
	default:
		return n.Errorf("the tag %s is not supported; text that starts with ! needs quotes", tag)
	}
	var v any
	if raw.Decode(&v) != nil {
		return n.Errorf("the value is not a valid %s", tag)
	}
	switch v := v.(type) {
	case int:
		n.Scalar = int64(v)
	case uint64:
		n.Scalar = float64(v)
	case float64:
		var finite bool
		if n.Scalar, finite = Number(v); !finite {
			return n.Errorf("JSON has no number %s; quote it if it is text", raw.Value)
		}
	default:
		n.Scalar = v
	}
	return nil
}

// Number returns f as it reads back from an API server, which is as an int64 if it is whole.
// It returns false for what JSON cannot hold.
func Number(f float64) (any, bool) {
	if f == math.Trunc(f) && math.Abs(f) < math.MaxInt64 {
		return int64(f), true
	}
	return f, !math.IsNaN(f) && !math.IsInf(f, 0)
}
