package yamldoc

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits on one file.
const (
	maxBytes       = 64 << 20
	maxDepth       = 100
	maxAliasValues = 100_000  // values that aliases add
	maxAliasBytes  = 16 << 20 // text that aliases add
)

// Parse returns the documents of a file, without the empty ones. Errors start with name and a line.
func Parse(name string, data []byte) ([]*Node, error) {
	start := Pos{name, 1}
	if len(data) > maxBytes {
		return nil, start.Errorf("the file is larger than the limit of %d MiB", maxBytes>>20)
	}
	data, _, err := transform.Bytes(encoding.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, start.Errorf("%w", err)
	}

	r := resolver{file: name, anchors: map[*yaml.Node]*resolved{}}
	var docs []*Node
	decoder := yaml.NewDecoder(bytes.NewReader(jsonAsYAML(data)))
	for {
		var raw yaml.Node
		if err := decoder.Decode(&raw); errors.Is(err, io.EOF) {
			return docs, nil
		} else if err != nil {
			return nil, syntaxError(name, string(data), err)
		}
		doc, err := r.resolve(raw.Content[0], 1)
		if err != nil {
			return nil, err
		}
		if !doc.node.IsNull() {
			docs = append(docs, doc.node)
		}
	}
}

var (
	syntaxMessage = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
)

// slips are common causes of syntax errors, for which the library's message is no help.
var slips = []struct {
	pattern *regexp.Regexp
	cure    string
}{
	{regexp.MustCompile(`^ *\t`), "indent with spaces, not tabs"},
	{regexp.MustCompile(`^[^"'#]*\x{a0}`), "the line has a no-break space in place of a plain one"},
	{regexp.MustCompile("^```"), "take out the Markdown fence"},
	{regexp.MustCompile(`^[^"'#$]*(?:[\[{][^"'#]*\$\{|\$\{.*: )`), `put quotes around a ${...} that holds ": " or stands inside [ ] or { }`},
}

// syntaxError gives the library's message a file, a line where it has none, and the likely cure.
func syntaxError(name, text string, err error) error {
	parts := syntaxMessage.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(parts[1])
	cause := parts[2]
	lines := strings.Split(text, "\n")

	if strings.Contains(cause, "exceeded max depth") {
		return tooDeep(Pos{name, max(line, 1)})
	}
	if anchor := unknownAnchor.FindStringSubmatch(cause); anchor != nil && line == 0 {
		line = 1 + slices.IndexFunc(lines, func(l string) bool { return strings.Contains(l, "*"+anchor[1]) })
	}
	if line == 0 {
		line = 1 + slices.IndexFunc(lines, unreadable)
	}
	line = max(line, 1)
	// The library counts some lines from zero and notices some mistakes late, so look on both sides.
	for _, n := range []int{line, line + 1, line - 1} {
		for _, slip := range slips {
			if n >= 1 && n <= len(lines) && slip.pattern.MatchString(lines[n-1]) {
				return Pos{name, n}.Errorf("%s; %s", cause, slip.cure)
			}
		}
	}
	return Pos{name, line}.Errorf("%s", cause)
}

func unreadable(line string) bool {
	return !utf8.ValidString(line) ||
		strings.ContainsFunc(line, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) })
}

func tooDeep(at Pos) error {
	return at.Errorf("values are nested deeper than the limit of %d levels", maxDepth)
}
