package expr

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// Text is a string with any number of compiled expressions in it.
type Text struct {
	parts []part
	reads []Read
}

// part is literal text, or an expression.
type part struct {
	text   string
	isCode bool
	code   *program
}

// Compile compiles each ${...} in s.
func (e *Env) Compile(s string) (*Text, error) { return e.compileText(s, false) }

// CompileNames is Compile for a list of names: in list.map(x, x.a.b), an element
// that lacks the field is left out, and does not take the other names with it.
func (e *Env) CompileNames(s string) (*Text, error) { return e.compileText(s, true) }

func (e *Env) compileText(s string, lenient bool) (*Text, error) {
	parts, err := split(s)
	if err != nil {
		return nil, err
	}
	var a analysis
	for i, p := range parts {
		if !p.isCode {
			continue
		}
		if parts[i].code, err = e.compile(p.text, lenient); err != nil {
			return nil, fmt.Errorf("%s: %w", quote(p.text), err)
		}
		a.consume(a.walk(parts[i].code.root, e.vars))
	}
	return &Text{parts: parts, reads: a.reads}, nil
}

// Literal returns the text if it has no expression.
func (t *Text) Literal() (string, bool) {
	switch {
	case len(t.parts) == 0:
		return "", true
	case len(t.parts) == 1 && !t.parts[0].isCode:
		return t.parts[0].text, true
	}
	return "", false
}

// IsWhole reports whether t is one expression and nothing else, and so keeps that expression's type.
func (t *Text) IsWhole() bool { return len(t.parts) == 1 && t.parts[0].isCode }

// IsList reports whether t is known to give a list before it is evaluated.
func (t *Text) IsList() bool { return t.IsWhole() && t.parts[0].code.isList }

// Reads returns all that the result may depend on.
func (t *Text) Reads() []Read { return t.reads }

// String returns the expressions, for a message.
func (t *Text) String() string {
	var quoted []string
	for _, p := range t.parts {
		if p.isCode {
			quoted = append(quoted, quote(p.text))
		}
	}
	return strings.Join(quoted, " ")
}

// quote shows an expression on one line.
func quote(source string) string { return "${" + strings.Join(strings.Fields(source), " ") + "}" }

// split cuts s into literal text and expressions.
func split(s string) ([]part, error) {
	var parts []part
	var literal strings.Builder
	flush := func() {
		if literal.Len() > 0 {
			parts = append(parts, part{text: literal.String()})
			literal.Reset()
		}
	}
	for {
		text, rest, found := strings.Cut(s, "${")
		if found && strings.HasSuffix(text, "$") {
			literal.WriteString(text + "{")
			s = rest
			continue
		}
		literal.WriteString(text)
		flush()
		if !found {
			return parts, nil
		}
		end := closingBrace(rest)
		if end < 0 {
			line, _, _ := strings.Cut(rest, "\n")
			return nil, fmt.Errorf("${%s: a brace or quote is not closed; $${ writes a literal ${", line)
		}
		if strings.TrimSpace(rest[:end]) == "" {
			return nil, errors.New("${} is empty; $${ writes a literal ${")
		}
		parts, s = append(parts, part{text: rest[:end], isCode: true}), rest[end+1:]
	}
}

// closingBrace returns the index of the brace that ends the expression at the start of s, or -1.
func closingBrace(s string) int {
	depth := 0
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '{':
			depth++
		case c == '}' && depth == 0:
			return i
		case c == '}':
			depth--
		case c == '"' || c == '\'':
			i = closingQuote(s, i)
		case strings.HasPrefix(s[i:], "//"):
			i += max(strings.IndexByte(s[i:], '\n'), 0)
		}
	}
	return -1
}

// closingQuote returns the index of the last byte of the CEL string that opens at start, or len(s).
func closingQuote(s string, start int) int {
	delimiter := s[start : start+1]
	if triple := strings.Repeat(delimiter, 3); strings.HasPrefix(s[start:], triple) {
		delimiter = triple
	}
	prefix := strings.ToLower(s[max(start-2, 0):start])
	raw := strings.HasSuffix(prefix, "r") || prefix == "rb"
	for i := start + len(delimiter); i < len(s); i++ {
		if s[i] == '\\' && !raw {
			i++
		} else if strings.HasPrefix(s[i:], delimiter) {
			return i + len(delimiter) - 1
		}
	}
	return len(s)
}

// MayGive reports whether s has the literal parts of t, whatever its expressions come to.
func (t *Text) MayGive(s string) bool {
	var pattern strings.Builder
	for _, p := range t.parts {
		if p.isCode {
			pattern.WriteString(".*")
		} else {
			pattern.WriteString(regexp.QuoteMeta(p.text))
		}
	}
	matched, err := regexp.MatchString("(?s)^"+pattern.String()+"$", s)
	return matched || err != nil
}
