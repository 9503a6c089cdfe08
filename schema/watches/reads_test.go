package watches

import (
	"fmt"
	"testing"
)

func TestReadsCoverWhatExpressionsRead(t *testing.T) {
	const (
		watches = `
- kind: App.a.io
  templates: t.yaml
  dependsOn:
  - {kind: cm, name: a, as: one}
  - {kind: cm, as: many}
  - {kind: cm, name: "${vars.?names}", as: either}
`
		whole = "content metadata status"
	)
	for _, tc := range []struct{ forEach, source, own, one, many, either string }{
		{source: `spec.a.b + self.spec.a + metadata.labels["a.io/b"] + vars.c`, own: `metadata.labels["a.io/b"] spec.a`},
		{source: "self", own: whole},
		{source: "one", one: whole},
		{source: "one != null && size(many) > 0"},
		{source: "one.data.a != null", one: "data.a"},
		{source: `has(one.data.a) ? one.?data.?b.orValue("") : one.data[?"c"]`, one: "data.a data.b data.c"},
		{source: "one.?data.orValue({}).a", one: "data"},
		{source: "one.data[spec.key].a", own: "spec.key", one: "data"},
		{source: "one[spec.key]", own: "spec.key", one: whole},
		{source: "spec.ports[0].name", own: "spec.ports"},
		{source: "one.data.map(k, k.a)", one: "data"},
		{source: "one.map(k, 1)", one: whole},
		{source: "(spec.a ? one : self).status.b", own: "spec.a status.b", one: "status.b"},
		{source: `{"k": one}.k.data`, one: whole},
		{source: "cel.bind(d, one.data, d.a)", one: "data.a"},
		{source: "spec.list.map(one, one.data)", own: "spec.list"},
		{source: "spec.list.map(one, .one.data)", own: "spec.list", one: "data"},
		{source: "one.data.map(one, one.a)", one: "data"},
		{source: "many", many: whole},
		{source: "many.map(m, m.data.a)", many: "data.a"},
		{source: "many.filter(m, m.data.a == 1)", many: whole},
		{source: "many.filter(m, m.data.a == 1)[0].data.b", many: "data.a data.b"},
		{source: "many.sortBy(m, string(m.data.a)).map(m, m.data.b)", many: "data.a data.b"},
		{source: "many.transformList(i, m, m.data.a + i)", many: "data.a"},
		{source: "(many + [one]).exists(m, m.data.a)", one: "data.a", many: "data.a"},
		{source: "one in many", one: whole, many: whole},
		{source: "either.data.a", either: "data.a"},
		{source: "either.map(e, e.data.a)", either: "data.a"},
		{source: "size(either) > 0 && either.data.a", either: whole},
		{forEach: "many", source: "item.data.a", many: "data.a"},
		{forEach: "either.filter(e, e.data.a)", source: "item.data.b", either: "data.a data.b"},
		{forEach: "many", source: "item", many: whole},
		{forEach: "spec.list", source: "item.a", own: "spec.list"},
		{forEach: "many.map(m, m.data)", source: "1", many: "data"},
	} {
		t.Run(tc.forEach+" "+tc.source, func(t *testing.T) {
			template := child
			if tc.forEach != "" {
				template = childWith("name: a, annotations: {knockon.dev/for-each: '${" + tc.forEach + "}'}")
			}
			e := mustLoad(t, watches, template+"data: '${"+tc.source+"}'")
			got := fmt.Sprint(e.Reads, e.DependsOn[0].Reads, e.DependsOn[1].Reads, e.DependsOn[2].Reads)
			if want := fmt.Sprintf("[%s] [%s] [%s] [%s]", tc.own, tc.one, tc.many, tc.either); got != want {
				t.Errorf("got  %s\nwant %s", got, want)
			}
		})
	}
}
