package manifests

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

var (
	// plainWord matches names, paths, images and flags that need no quotes.
	plainWord = regexp.MustCompile(`^(--|/)?[A-Za-z]([-\w./=:@]*[\w/])?$`)
	// keyword matches the words that YAML 1.1, which Kubernetes reads, takes
	// for a boolean or null.
	keyword = regexp.MustCompile(`(?i)^(y|n|yes|no|on|off|true|false|null)$`)
)

// scalar writes s so that YAML reads it back as that string. Every escape
// that Go uses for valid UTF-8 means the same in YAML.
func scalar(s string) string {
	if plainWord.MatchString(s) && !keyword.MatchString(s) {
		return s
	}
	return strconv.Quote(s)
}

// flowList writes a list of strings on one line.
func flowList(items []string) string {
	written := make([]string, len(items))
	for i, item := range items {
		if strings.Contains(item, ":") { // some parsers refuse a bare colon between brackets
			written[i] = strconv.Quote(item)
		} else {
			written[i] = scalar(item)
		}
	}
	return "[" + strings.Join(written, ", ") + "]"
}

// text writes a file's content as a readable block where a block keeps every
// byte, and in quotes elsewhere.
func text(indent int, s string) string {
	body, endsLine := strings.CutSuffix(s, "\n")
	special := func(r rune) bool { return r != '\n' && r != '\t' && !unicode.IsPrint(r) }
	if !endsLine || body == "" || body != strings.TrimSpace(body) || strings.ContainsFunc(body, special) {
		return strconv.Quote(s)
	}
	var block strings.Builder
	block.WriteString("|")
	for line := range strings.SplitSeq(body, "\n") {
		block.WriteString("\n")
		if line != "" {
			block.WriteString(strings.Repeat(" ", indent) + line)
		}
	}
	return block.String()
}
