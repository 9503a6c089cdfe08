package expr

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const canary = "c4nary"

var testEnv = NewEnv("spec", "gone")

func evaluate(t *testing.T, source string, budget *Budget) (any, bool, error) {
	t.Helper()
	text, err := testEnv.Compile(source)
	if err != nil {
		t.Fatal(err)
	}
	return text.Eval(map[string]any{"gone": nil, "spec": map[string]any{
		"n": int64(3), "secret": canary, "odd": "\"a\"\n---\n${spec.n}", "big": strings.Repeat("x", 100_000),
		"m": map[string]any{"d": "4", "b": "2", "a": "1", "c": "3"},
	}}, budget)
}

var results = map[string]any{
	"${spec.n}":                                           int64(3),
	"${spec.n > 2.5}":                                     true,
	"${4.0 / 2.0}":                                        int64(2),
	"${null}":                                             nil,
	"n=${spec.n}, ${0.5} ${true}":                         "n=3, 0.5 true",
	"${spec.odd}!":                                        "\"a\"\n---\n${spec.n}!",
	"$${HOME} $$ $(A) ${'$'}${spec.n}":                    "${HOME} $$ $(A) $3",
	`${{"}": '{"'}["}"]}`:                                 `{"`,
	`${r"\" + """a"}""" + "\"}"}`:                         `\a"}"}`,
	"${1 // it's } one\n}":                                int64(1),
	"${[1, spec.?none, spec.?n]}":                         []any{int64(1), int64(3)},
	`${{"a": spec.?none}}`:                                map[string]any{},
	`${gone.?data.x.orValue("y")}`:                        "y",
	"${gone != null || has(gone.data)}":                   false,
	`${duration("1m")}`:                                   "60s",
	`${"aXbX".replace("X", "--", 1)}`:                     "a--bX",
	`${"ab".replace("", "-")}`:                            "-a-b-",
	`${string(base64.decode("aGk="))}`:                    "hi",
	`${spec.m.map(k, k).join()}`:                          "abcd",
	`${spec.m.transformList(k, v, v)}`:                    []any{"1", "2", "3", "4"},
	`${{3: 0, 1: 0, 2: 0}.map(k, k)}`:                     []any{int64(1), int64(2), int64(3)},
	`${json.encode(spec.m)}`:                              `{"a":"1","b":"2","c":"3","d":"4"}`,
	`${yaml.encode(spec.m)}`:                              "a: \"1\"\nb: \"2\"\nc: \"3\"\nd: \"4\"\n",
	`${"%s".format([spec.m])}`:                            "{a: 1, b: 2, c: 3, d: 4}",
	`${math.greatest(spec.n, 7)}`:                         int64(7),
	`${sets.contains([1, 3], [spec.n])}`:                  true,
	`${cel.bind(x, spec.n, [x, 1].sort())}`:               []any{int64(1), int64(3)},
	`${spec.m.transformMap(k, v, v).map(k, k).join("-")}`: "a-b-c-d",
	`${spec.m.transformMapEntry(k, v, {v: k}).filter(k, true).join()}`: "1234",
}

func TestEvalGivesTheSameJSONEveryTime(t *testing.T) {
	for source, want := range results {
		for range 10 {
			if got, ok, err := evaluate(t, source, &Budget{}); !ok || !cmp.Equal(got, want) {
				t.Errorf("%s = %#v, %v; want %#v", source, got, err, want)
				break
			}
		}
	}
}

func TestAnEmptyOptionalGivesNothing(t *testing.T) {
	for _, source := range []string{"${spec.?none}", "--size=${spec.?none}"} {
		if got, ok, err := evaluate(t, source, &Budget{}); ok || err != nil {
			t.Errorf("%s = %v, %v", source, got, err)
		}
	}
}

func TestErrorsNameTheExpressionAndNeverAValue(t *testing.T) {
	for source, want := range map[string]string{
		"${spec.none}":                        `no such key "none"`,
		"${spec.m[spec.secret]}":              "no such key",
		"${[1][spec.n]}":                      "no such element",
		"${spec.?none.value()}":               "optional is empty",
		"${int(spec.secret)}":                 "cannot be converted",
		"${timestamp(spec.secret)}":           "timestamp",
		"${spec.secret + 1}":                  "wrong type",
		`${"a".matches(spec.secret + "(")}`:   "regular expression",
		`${base64.decode(spec.secret + "!")}`: "base64",
		`${"%d".format([spec.secret])}`:       "refused",
		"${spec.secret.map(x, x)}":            "not a list or map",
		"${1 / (spec.n - 3)}":                 "division by zero",
		"${bytes(spec.secret)}":               "use string() or base64.encode()",
		"${{1: spec.secret}}":                 "keys of a map must be text",
		"${1.0 / 0.0}":                        "JSON cannot hold this double",
		"${[spec.secret]}.":                   "use join()",
		"${spec.big.replace('x', spec.big)}":  "limit of 32 MiB",

		"${lists.range(999).map(i, spec.big)}":                          "limit of 32 MiB",
		"${lists.range(999).map(i, spec.big).join().size()}":            "limit of 32 MiB",
		"${lists.range(999).all(i, spec.big + spec.big != '')}":         "limit of 1000000",
		"${lists.range(2000).all(i, lists.range(2000).all(j, j >= 0))}": "limit of 1000000",
	} {
		_, _, err := evaluate(t, source, &Budget{})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), canary) ||
			!strings.HasPrefix(err.Error(), strings.TrimSuffix(source, ".")) {
			t.Errorf("%s: got %v, want %q", source, err, want)
		}
	}
}

func TestABudgetIsSharedByEvaluations(t *testing.T) {
	var budget Budget
	var err error
	for i := 0; err == nil && i < 10; i++ {
		_, _, err = evaluate(t, "${lists.range(40).all(i, size(spec.big + spec.big) > 0)}", &budget)
	}
	if !errors.Is(err, errTotalCost) {
		t.Errorf("got %v", err)
	}
}

func TestCompileNamesTheCause(t *testing.T) {
	for source, want := range map[string]string{
		"a ${spec.n":      "${spec.n: a brace or quote is not closed",
		`${"}`:            "not closed",
		"${ }":            "${} is empty",
		"${HOME}":         `${HOME}: unknown name "HOME"; the variables here are gone, spec, and $${`,
		"${spec.n +}":     "${spec.n +}: Syntax error",
		`${1 + "a"}`:      "no matching overload",
		"${1.map(x, x)}":  "cannot be range of a comprehension",
		"${spec.n.zap()}": `unknown name "zap"`,
	} {
		if _, err := testEnv.Compile(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", source, err, want)
		}
	}
}

func FuzzSplit(f *testing.F) {
	for source := range results {
		f.Add(source)
	}
	escape := func(s string) string { return strings.ReplaceAll(s, "${", "$${") }
	f.Fuzz(func(t *testing.T, source string) {
		parts, err := split(escape(source))
		if literal, ok := (&Text{parts: parts}).Literal(); err != nil || !ok || literal != source {
			t.Fatalf("escaped, %q reads as %v, %v", source, parts, err)
		}
		if parts, err = split(source); err != nil {
			return
		}
		var joined strings.Builder
		for _, p := range parts {
			if p.isCode {
				joined.WriteString("${" + p.text + "}")
			} else {
				joined.WriteString(escape(p.text))
			}
		}
		if joined.String() != source {
			t.Fatalf("%q splits into %v", source, parts)
		}
	})
}
