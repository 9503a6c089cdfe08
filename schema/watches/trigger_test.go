package watches

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const trigger = "from=Database.a.example.com,to=Backup.b.example.com"

func TestATriggerIsShortForAnEntry(t *testing.T) {
	got, err := ParseTrigger(trigger + `,ref=spec.database,field=spec.endpoint, field=data["a,b=c"]`)
	if err != nil {
		t.Fatal(err)
	}
	want := mustLoad(t, `
- {group: b.example.com, kind: Backup, touch: true,
   dependsOn: [{kind: Database.a.example.com, name: "${spec.database}", fields: [spec.endpoint, 'data["a,b=c"]']}]}`, "")
	if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(Entry{}, Reference{}),
		cmpopts.IgnoreFields(Entry{}, "Origin"), cmpopts.IgnoreFields(Reference{}, "Origin")); diff != "" {
		t.Error(diff)
	}
}

func TestATriggerResolvesItsRef(t *testing.T) {
	obj := app(t, "{one: a, list: [b, a], refs: [{name: c}, {}, {name: [d]}]}")
	resolve := func(ref string, namespaced bool) (Selection, error) {
		e, err := ParseTrigger(trigger + ref)
		if err != nil {
			t.Fatal(err)
		}
		return e.DependsOn[0].Resolve(e.Scope(obj, "team"), namespaced)
	}
	for ref, want := range map[string]string{
		"": "team/{}", ",ref=spec.one": "team/a", ",ref=spec.list": "team/a,b", ",ref=spec.refs[*].name": "team/c,d", ",ref=spec.absent": "/",
	} {
		if got, err := resolve(ref, true); err != nil || show(got) != want {
			t.Errorf("%s: got %s, %v; want %s", ref, show(got), err, want)
		}
	}
	_, err := resolve(",ref=spec.refs", true)
	wantError(t, err, "spec.refs: a name must be text or a list of text, not a map")
	_, err = resolve(",ref=spec.one", false)
	wantError(t, err, "outside the object's own namespace")
}

var badTriggers = map[string]string{
	"":                             "from is missing",
	"from=A":                       "to is missing",
	"from=A,to=B,C":                `"C" is not KEY=VALUE`,
	"from=A,to=B,to=C":             "to is given twice",
	"from=A,to=B,fields=a":         `unknown key "fields" in a trigger; did you mean "field"?`,
	"from=,to=B":                   `from: kind ""`,
	"from=A,to=B,ref=a[":           `ref: path "a["`,
	"from=A,to=Secret,ref=data.a":  "ref may not read a Secret",
	"from=Node,to=Pod,ref=spec.at": "a Node outside the object's own namespace",
}

func TestParseTriggerNamesEachMistake(t *testing.T) {
	for flag, want := range badTriggers {
		_, err := ParseTrigger(flag)
		wantError(t, err, "--trigger "+flag+": "+want)
	}
}

func FuzzParseTrigger(f *testing.F) {
	f.Add(trigger + `,ref=spec.a[*],field=data["a,\"b"],field=data['c,d']`)
	for flag := range badTriggers {
		f.Add(flag)
	}
	f.Fuzz(func(t *testing.T, flag string) {
		e, err := ParseTrigger(flag)
		if err != nil {
			return
		}
		d := e.DependsOn[0]
		canonical := "from=" + d.Kind.String() + ",to=" + e.Kind.String()
		for _, field := range d.Fields {
			canonical += ",field=" + field.String()
		}
		again, err := ParseTrigger(canonical)
		if err != nil || again.Kind != e.Kind || again.DependsOn[0].Kind != d.Kind || !cmp.Equal(again.DependsOn[0].Fields, d.Fields) {
			t.Fatalf("%q does not read back from %q: %v", flag, canonical, err)
		}
		if got, _ := d.Resolve(e.Scope(&unstructured.Unstructured{}, "team"), true); d.isNamed() && got.Selector != nil {
			t.Fatalf("%q: a missing ref chose every object", flag)
		}
	})
}
