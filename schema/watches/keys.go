package watches

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"knockon.dev/knockon/schema/internal/yamldoc"
)

// checkKeys makes sure that n is a map with no key but the known ones.
func checkKeys(n *yamldoc.Node, what string, known ...string) error {
	if n.Kind != yamldoc.Map {
		return n.Errorf("%s must be a map, not %s", what, n.Describe())
	}
	for _, f := range n.Fields {
		if !slices.Contains(known, f.Key) {
			return f.Errorf("%w", unknownKey(f.Key, what, known))
		}
	}
	return nil
}

func unknownKey(key, what string, known []string) error {
	return fmt.Errorf("unknown key %q in %s; did you mean %q?", key, what, nearest(key, known))
}

func nearest(word string, known []string) string {
	word = strings.ToLower(word)
	score := func(candidate string) int {
		if candidate = strings.ToLower(candidate); strings.HasPrefix(candidate, word) || strings.HasSuffix(candidate, word) {
			return min(distance(word, candidate), 2)
		}
		return distance(word, candidate)
	}
	return slices.MinFunc(known, func(a, b string) int { return cmp.Compare(score(a), score(b)) })
}

// distance counts the letters to add, drop or replace to make b of a.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

// textAt returns the literal text under key, or "" if the key is not there.
func textAt(parent *yamldoc.Node, key string) (string, error) {
	if n := parent.Get(key); n != nil {
		return textOf(n, key)
	}
	return "", nil
}

func textOf(n *yamldoc.Node, what string) (string, error) {
	if n.Kind != yamldoc.Scalar || n.IsNull() {
		return "", n.Errorf("%s must be text, not %s", what, n.Describe())
	}
	if strings.Contains(n.Text, "${") {
		return "", n.Errorf("%s must be literal, not an expression", what)
	}
	return strings.TrimSpace(n.Text), nil
}

// asBool takes a boolean, in quotes or not.
func asBool(v any) (b, ok bool) {
	if text, isText := v.(string); isText {
		text = strings.ToLower(text)
		return text == "true", text == "true" || text == "false"
	}
	b, ok = v.(bool)
	return b, ok
}

func boolAt(parent *yamldoc.Node, key string, otherwise bool) (bool, error) {
	n := parent.Get(key)
	if n == nil {
		return otherwise, nil
	}
	b, ok := asBool(n.Scalar)
	if !ok {
		return false, n.Errorf("%s must be true or false", key)
	}
	return b, nil
}

func mapAt(parent *yamldoc.Node, key string) (map[string]any, error) {
	n := parent.Get(key)
	if n.IsNull() {
		return map[string]any{}, nil
	}
	if n.Kind != yamldoc.Map {
		return nil, n.Errorf("%s must be a map, not %s", key, n.Describe())
	}
	return n.Map(), nil
}

// listAt returns the items under key. A single value stands for a list of one.
func listAt(parent *yamldoc.Node, key string) []*yamldoc.Node {
	switch n := parent.Get(key); {
	case n.IsNull():
		return nil
	case n.Kind == yamldoc.List:
		return n.Items
	default:
		return []*yamldoc.Node{n}
	}
}
