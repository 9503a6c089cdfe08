package schema

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"
)

func TestReadObjectsTypesScalarsAsKubectlDoes(t *testing.T) {
	const text = `{apiVersion: v1, kind: K, spec: [20, "20", 1.0, 1.5, 1e3, 0644, 0x1f, 1_000, 500m, yes, "yes", off, ~,
		2024-01-02, 2024-01-02T03:04:05Z, 1:30, !!str 5, !!binary aGk=, 18446744073709551615]}`
	var want map[string]any
	if err := kubeyaml.Unmarshal([]byte(text), &want); err != nil {
		t.Fatal(err)
	}
	got, err := ReadObjects("f", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got[0].Object); diff != "" {
		t.Error(diff)
	}
}

func TestReadObjectsReadsAnOrdinaryFileLikeACleanOne(t *testing.T) {
	const (
		clean = "apiVersion: v1\nkind: K\non: |\n  😀/\n"
		json  = "{\n\t\"apiVersion\": \"v1\", \"kind\": \"K\", \"on\": \"\\ud83d\\ude00\\/\\n\"\n}"
		two   = clean + "---\n" + clean
	)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(two)
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]any{"apiVersion": "v1", "kind": "K", "on": "😀/\n"}
	for name, text := range map[string]string{
		"a byte-order mark and CRLF":   "\ufeff" + strings.ReplaceAll(two, "\n", "\r\n"),
		"UTF-16":                       utf16,
		"comments and empty documents": "# a\n---\n---\n" + two + "---\n# b\n",
		"JSON values in a row":         json + json,
		"a JSON array":                 "[" + json + ",\n" + json + "]\n",
		"a List with merge keys":       `{apiVersion: v1, kind: List, items: [&a {apiVersion: v1, kind: K, on: "😀/\n"}, {kind: K, <<: [*a, {on: x, kind: L}]}]}`,
	} {
		got, err := ReadObjects("f", []byte(text))
		if err != nil || len(got) != 2 || !cmp.Equal(got[0].Object, want) || !cmp.Equal(got[1].Object, want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestReadObjectsNamesLineAndCause(t *testing.T) {
	const head = "apiVersion: v1\nkind: K\n"
	var laughs strings.Builder
	laughs.WriteString("a0: &a0 x\n")
	for i := range 20 {
		fmt.Fprintf(&laughs, "a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 10))
	}
	for _, tc := range []struct{ text, want string }{
		{head + "kind: L", `f:3: duplicate key "kind", first on line 2`},
		{"{\"a\": 1}\n\n{\"a\": 1,\n\"a\": 2}", `f:4: duplicate key "a"`},
		{head + "---\nkind: K", "f:4: the object has no apiVersion"},
		{"apiVersion: apps\nkind: K", `f:1: apiVersion "apps"`},
		{"hello", "f:1: want a Kubernetes object, not text"},
		{head + "metadata: {name: 12}", "f:3: metadata.name must be text, not a number"},
		{head + "metadata: {labels: {a: true}}", "f:3: the value of a must be text"},
		{head + "a:\n\tb: 1", "f:4: found character that cannot start any token; indent with spaces"},
		{head + "a:\n\tb: ${x}-${y}", "f:4: found character that cannot start any token; indent with spaces"},
		{"a:\u00a0b\nc: d", "f:1: mapping values are not allowed in this context; the line has a no-break space"},
		{"```yaml\n" + head, "f:1: found character that cannot start any token; take out the Markdown fence"},
		{head + "a: *b", "f:3: unknown anchor 'b'"},
		{head + "a: &a [*a]", "f:3: the alias *a is inside its own anchor"},
		{head + "a: {<<: 1}", "f:3: << merges a map"},
		{head + "a: {{ b }}", "f:3: a key must be text"},
		{head + "a: !vault b", "f:3: the tag !vault is not supported"},
		{head + "a: .inf", "f:3: JSON has no number .inf"},
		{head + "a: caf\xe9 noir", "f:3: invalid trailing UTF-8"},
		{head + "a: " + strings.Repeat("[", 101) + strings.Repeat("]", 101), "f:3: values are nested deeper than the limit of 100"},
		{head + "a: " + strings.Repeat("[", 20_000), "f:3: values are nested deeper than the limit of 100"},
		{laughs.String(), "f:6: aliases expand past the limit"},
		{strings.Repeat(" ", 64<<20+1), "f:1: the file is larger than the limit of 64 MiB"},
	} {
		if _, err := ReadObjects("f", []byte(tc.text)); err == nil || !strings.HasPrefix(err.Error(), tc.want) {
			t.Errorf("%.60q: got %v, want %s", tc.text, err, tc.want)
		}
	}
}
