package schema

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Path names a place in an object, such as spec.ports[*].name. It is immutable.
type Path struct {
	steps []step
	text  string
}

type step struct {
	kind  stepKind
	key   string
	index int
}

type stepKind uint8

const (
	byKey stepKind = iota
	byIndex
	everyElement
)

const contentText = "content"

// Content is everything in an object but apiVersion, kind, metadata and status.
var Content = Path{text: contentText}

var bareKey = regexp.MustCompile(`^[\pL\pN_/:@-]+`)

// ParsePath reads spec.a.b. A leading dot, [0], [*] and ["dotted.key"] work.
func ParsePath(s string) (Path, error) {
	steps, err := parseSteps(strings.TrimSpace(s))
	if err != nil {
		return Path{}, fmt.Errorf("path %q: %w", s, err)
	}
	return pathOf(steps), nil
}

// MustParsePath is ParsePath for constants. It panics on an error.
func MustParsePath(s string) Path {
	p, err := ParsePath(s)
	if err != nil {
		panic(err)
	}
	return p
}

// NewPath returns the path through these map keys, each taken as it is.
func NewPath(keys ...string) Path {
	steps := make([]step, len(keys))
	for i, key := range keys {
		steps[i].key = key
	}
	return pathOf(steps)
}

func parseSteps(rest string) ([]step, error) {
	if !strings.HasPrefix(rest, ".") {
		rest = "." + rest
	}
	var steps []step
	for rest != "" {
		if strings.HasPrefix(rest, ".[") {
			rest = rest[1:]
		}
		switch rest[0] {
		case '.':
			key := bareKey.FindString(rest[1:])
			if key == "" {
				return nil, fmt.Errorf(`want a field name %s, as in spec.items[*].name or data["a.b"]`, before(rest[1:]))
			}
			steps, rest = append(steps, step{key: key}), rest[1+len(key):]
		case '[':
			next, after, err := parseBracket(rest[1:])
			if err != nil {
				return nil, err
			}
			steps, rest = append(steps, next), after
		default:
			return nil, fmt.Errorf(`want . or [ %s; write an unusual key as ["key"]`, before(rest))
		}
	}
	if steps[0].kind != byKey {
		return nil, errors.New("it must start with a field name")
	}
	// Labels and annotations hold only text, so a longer path is a dotted key that would never match.
	if len(steps) > 3 && steps[0].key == "metadata" && (steps[1].key == "labels" || steps[1].key == "annotations") {
		return nil, fmt.Errorf(`write a key with dots as metadata.%s["example.com/key"]`, steps[1].key)
	}
	return steps, nil
}

// parseBracket reads what follows an opening bracket.
func parseBracket(s string) (next step, rest string, err error) {
	if quoted, err := strconv.QuotedPrefix(s); err == nil && s[0] == '"' {
		if rest, closed := strings.CutPrefix(s[len(quoted):], "]"); closed {
			key, err := strconv.Unquote(quoted)
			return step{key: key}, rest, err
		}
	}
	if body, ok := strings.CutPrefix(s, "'"); ok {
		if key, rest, closed := strings.Cut(body, "']"); closed {
			return step{key: key}, rest, nil
		}
	}
	inside, rest, closed := strings.Cut(s, "]")
	if !closed {
		return step{}, "", errors.New("a [ is not closed")
	}
	if inside == "*" {
		return step{kind: everyElement}, rest, nil
	}
	index, err := strconv.ParseUint(inside, 10, 31)
	if err != nil {
		return step{}, "", fmt.Errorf(`want [0], [*] or ["key"], not [%s]`, inside)
	}
	return step{kind: byIndex, index: int(index)}, rest, nil
}

func before(rest string) string {
	if rest == "" {
		return "at the end"
	}
	return fmt.Sprintf("at %q", rest)
}

func pathOf(steps []step) Path {
	var text strings.Builder
	for i, s := range steps {
		// A top-level field named content is quoted, so that no two paths share a text.
		reserved := len(steps) == 1 && s.key == contentText
		switch {
		case s.kind == everyElement:
			text.WriteString("[*]")
		case s.kind == byIndex:
			text.WriteString("[" + strconv.Itoa(s.index) + "]")
		case reserved || s.key == "" || bareKey.FindString(s.key) != s.key:
			text.WriteString("[" + strconv.Quote(s.key) + "]")
		case i > 0:
			text.WriteString("." + s.key)
		default:
			text.WriteString(s.key)
		}
	}
	return Path{steps: steps, text: text.String()}
}

// String returns the canonical text, which parses back to p unless p is Content.
func (p Path) String() string { return p.text }

// Root returns the first key, or "" for Content.
func (p Path) Root() string {
	if len(p.steps) == 0 {
		return ""
	}
	return p.steps[0].key
}

// Equal reports whether both name the same place.
func (p Path) Equal(o Path) bool { return p.text == o.text }
