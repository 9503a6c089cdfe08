package watch

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

func FuzzParsingAgreesWithAPIMachinery(f *testing.F) {
	var manyNames strings.Builder
	for i := range 2 * maxNames {
		fmt.Fprintf(&manyNames, `"n%d":%[1]d,`, i)
	}
	for _, seed := range []string{
		`{"a":{"b":[1,-0,2.0,1e3,0.5,9007199254740993,9223372036854775808,true,false,null,"",[],{}]}}`,
		`{"é\u00e9\n\ud83d\ude00":"\"\\\/\ud800","twice":1,"twice":{"x":2}}`,
		"{\"\xff\":\"\xfe\"}",
		`{"metadata":{"managedFields":[{"manager":"m"}]}}`,
		"{" + manyNames.String() + `"last":0}`,
		` {} `, `{}{}`, `{} x`, `[]`, `null`, `"text"`, ``, `{`, `{"a":`, `{"a":[1,`, `{"a":1,}`, `{1:2}`, `{"a":1e999}`, `{"a":01}`,
		`{"deep":` + strings.Repeat("[", 10001) + strings.Repeat("]", 10001) + `}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var stock any
		stockErr := utiljson.Unmarshal(data, &stock)
		want, isObject := stock.(map[string]any)

		input := bytes.Clone(data)
		got, err := parseObject(input, elsewhere)
		if !bytes.Equal(input, data) {
			t.Errorf("the input has become %q", input)
		}
		if (err == nil) != (stockErr == nil && isObject) {
			t.Fatalf("got the error %v; apimachinery has %v and a %T", err, stockErr, stock)
		}
		if diff := cmp.Diff(want, got); err == nil && diff != "" {
			t.Errorf("(-apimachinery +ours):\n%s", diff)
		}
	})
}

func TestOnlyAnObjectsOwnManagedFieldsAreSkipped(t *testing.T) {
	const (
		whole  = `{"name":"a","managedFields":[{"fieldsV1":{"f:spec":{}}}],"labels":{"managedFields":"x"}}`
		lean   = `{"name":"a","labels":{"managedFields":"x"}}`
		object = `{"metadata":%s,"managedFields":1,"spec":{"metadata":` + whole + `},"items":[{"metadata":` + whole + `}]}`
	)
	for _, c := range []struct {
		name     string
		at       place
		document string
	}{
		{"an object", inObject, object},
		{"a list", inList, `{"metadata":{"continue":"c"},"items":[` + object + `]}`},
	} {
		var want map[string]any
		if err := utiljson.Unmarshal(fmt.Appendf(nil, c.document, lean), &want); err != nil {
			t.Fatal(err)
		}
		got, err := parseObject(fmt.Appendf(nil, c.document, whole), c.at)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: error %v (-want +got):\n%s", c.name, err, diff)
		}
	}
}
