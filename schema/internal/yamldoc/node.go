// Package yamldoc is the one reader of users' YAML and JSON. It gives trees that know their lines,
// with anchors and merge keys resolved and scalars typed as kubectl types them.
package yamldoc

import "fmt"

// Kind is the form of a Node.
type Kind uint8

// The forms of a Node.
const (
	Scalar Kind = iota
	List
	Map
)

// Pos is a line of a file.
type Pos struct {
	File string
	Line int
}

func (p Pos) String() string { return fmt.Sprintf("%s:%d", p.File, p.Line) }

// Errorf returns an error that starts with the file and line.
func (p Pos) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %w", p, fmt.Errorf(format, args...))
}

// Node is one value. Aliases share nodes, so a tree must not be changed.
type Node struct {
	Pos
	Kind   Kind
	Scalar any    // nil, bool, int64, float64 or string
	Text   string // the scalar as it was written, without quotes
	Items  []*Node
	Fields []Field
}

// Field is one entry of a map. Its key is the text that was written, whatever that looks like.
type Field struct {
	Pos
	Key   string
	Value *Node
}

// IsNull reports whether n is null or absent.
func (n *Node) IsNull() bool { return n == nil || n.Kind == Scalar && n.Scalar == nil }

// Get returns the value under key, or nil. It may be called on nil.
func (n *Node) Get(key string) *Node {
	if n == nil {
		return nil
	}
	for _, f := range n.Fields {
		if f.Key == key {
			return f.Value
		}
	}
	return nil
}

// Value returns n as a fresh JSON value.
func (n *Node) Value() any {
	switch n.Kind {
	case Map:
		return n.Map()
	case List:
		items := make([]any, len(n.Items))
		for i, item := range n.Items {
			items[i] = item.Value()
		}
		return items
	default:
		return n.Scalar
	}
}

// Map returns the fields of n as fresh JSON values.
func (n *Node) Map() map[string]any {
	fields := make(map[string]any, len(n.Fields))
	for _, f := range n.Fields {
		fields[f.Key] = f.Value.Value()
	}
	return fields
}

// Describe names the type of n for a message.
func (n *Node) Describe() string {
	switch n.Kind {
	case Map:
		return "a map"
	case List:
		return "a list"
	}
	switch n.Scalar.(type) {
	case nil:
		return "nothing"
	case string:
		return "text"
	case bool:
		return "a boolean"
	}
	return "a number"
}
