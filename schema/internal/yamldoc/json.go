package yamldoc

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strconv"
	"unicode/utf8"
)

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// jsonAsYAML rewrites the JSON that is not YAML: values that follow one another, as jq prints them,
// escaped surrogate pairs, and tabs. Any other input is returned as it is.
func jsonAsYAML(data []byte) []byte {
	if !utf8.Valid(data) {
		return data
	}
	var out []byte
	decoder := json.NewDecoder(bytes.NewReader(data))
	for start := int64(0); ; start = decoder.InputOffset() {
		var value json.RawMessage
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) && start > 0 {
			return out
		} else if err != nil || value[0] != '{' && value[0] != '[' {
			return data
		}
		// The marker shares a line with its value, so that values keep their line numbers.
		newlines := bytes.Count(data[start:decoder.InputOffset()], []byte("\n")) - bytes.Count(value, []byte("\n"))
		if start > 0 {
			newlines = max(newlines, 1)
		}
		out = append(out, bytes.Repeat([]byte("\n"), newlines)...)
		out = append(out, "--- "...)
		out = append(out, bytes.ReplaceAll(jsonString.ReplaceAllFunc(value, requote), []byte("\t"), []byte(" "))...)
	}
}

// requote writes a JSON string with Go's escapes, all of which YAML has.
func requote(quoted []byte) []byte {
	var s string
	if json.Unmarshal(quoted, &s) != nil {
		return quoted
	}
	return strconv.AppendQuote(nil, s)
}
