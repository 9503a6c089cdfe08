package watches

import (
	"fmt"
	"strings"
	"testing"
)

func show(s Selection) string {
	if s.Selector != nil {
		return fmt.Sprintf("%s/{%s}", s.Namespace, s.Selector)
	}
	return s.Namespace + "/" + strings.Join(s.Names, ",")
}

func TestResolve(t *testing.T) {
	const (
		spec = `{one: a, list: [b, a, "", b], none: null, empty: "", nothing: [], map: {}, number: 7, own: team, other: c4nary,
			path: ../c4nary, odd: c4nary!, providers: [{secret: {name: p}}, {}, {secret: {name: q}}], labels: {app: web}}`
		outside = "outside the object's own namespace"
		none    = "/"
	)
	for _, tc := range []struct {
		keys, want, wantErr string
		clusterScoped       bool   // the dependency's kind
		owner               string // "" is namespaced
	}{
		{keys: "", want: "team/{}"},
		{keys: "name: '${spec.one}'", want: "team/a"},
		{keys: "name: '${spec.list}'", want: "team/a,b"},
		{keys: "name: [007, '${spec.absent}', '${spec.one}-x']", want: "team/007,a-x"},
		{keys: "name: '${spec.providers.map(p, p.secret.name)}'", want: "team/p,q"},
		{keys: "name: '${spec.absent.deeper}'", want: none},
		{keys: "name: '${spec.?absent}'", want: none},
		{keys: "name: 'x-${spec.none}'", want: none},
		{keys: "name: '${spec.none}'", want: none},
		{keys: "name: '${spec.empty}'", want: none},
		{keys: "name: '${spec.nothing}'", want: none},
		{keys: "name: []", want: none},
		{keys: "name: '${spec.path}'", wantErr: "w.yaml:1: ${spec.path}: not a valid name"},
		{keys: "name: '${spec.number}'", wantErr: "a name must be text or a list of text, not a number"},
		{keys: "name: '${spec.one + 1}'", wantErr: "wrong type"},

		{keys: "selector: {}", want: "team/{}"},
		{keys: "selector: 'app=${spec.one}'", want: "team/{app=a}"},
		{keys: "selector: {matchLabels: '${spec.labels}'}", want: "team/{app=web}"},
		{keys: "selector: {matchLabels: {n: '${spec.number}'}}", want: "team/{n=7}"},
		{keys: "selector: '${spec.map}'", want: none},
		{keys: "selector: '${spec.empty}'", want: none},
		{keys: "selector: '${spec.?absent}'", want: none},
		{keys: "selector: {matchLabels: '${spec.map}'}", want: none},
		{keys: "selector: {matchLabels: {a: b, c: '${spec.absent}'}}", want: none},
		{keys: "selector: {matchLabels: {a: b, c: '${spec.none}'}}", want: none},
		{keys: "selector: {matchExpressions: [{key: a, operator: In, values: '${spec.nothing}'}]}", want: none},
		{keys: "selector: '${spec.labels}'", wantErr: "not a valid selector"},
		{keys: "selector: {matchLabels: {a: '${spec.odd}'}}", wantErr: "not a valid selector"},

		{keys: "namespace: '${vars.ns}', name: a", want: "platform/a"},
		{keys: "namespace: platform, name: 'for-${metadata.namespace}'", want: "platform/for-team"},
		{keys: "namespace: platform, selector: {}", want: "platform/{}"},
		{keys: "namespace: '${spec.own}', name: '${spec.one}'", want: "team/a"},
		{keys: "namespace: '${spec.absent}', name: a", want: "team/a"},
		{keys: "namespace: '${spec.other}', name: a", wantErr: outside},
		{keys: "namespace: '${spec.path}', name: a", wantErr: "not a valid namespace"},
		{keys: "namespace: platform", wantErr: outside},
		{keys: "namespace: platform, name: '${metadata.name}'", wantErr: outside},
		{keys: `namespace: platform, name: '${has(spec.one) ? "a" : "b"}'`, wantErr: outside},
		{keys: "namespace: platform, selector: {matchLabels: '${spec.labels}'}", wantErr: outside},
		{keys: "name: a", clusterScoped: true, want: "/a"},
		{keys: "", clusterScoped: true, want: "/{}"},
		{keys: "name: '${spec.one}'", clusterScoped: true, wantErr: outside},

		{owner: "project", keys: "name: a", want: "web/a"},
		{owner: "project", keys: "namespace: '${spec.own}', name: '${spec.one}'", want: "team/a"},
		{owner: "cluster", keys: "selector: a=b", want: "/{a=b}"},
		{owner: "cluster", keys: "namespace: '${spec.empty}', selector: a=b", want: none},
		{owner: "cluster", keys: "name: a", wantErr: "needs a namespace"},
	} {
		t.Run(tc.owner+" "+tc.keys, func(t *testing.T) {
			e := mustLoad(t, "- {kind: App.a.io, touch: true, vars: {ns: platform}, dependsOn: [{kind: B.a.io, "+tc.keys+"}]}", "")
			obj := app(t, spec)
			if tc.owner != "" {
				obj.SetNamespace("")
			}
			home := map[string]string{"": "team", "project": "web"}[tc.owner]
			got, err := e.DependsOn[0].Resolve(e.Scope(obj, home), !tc.clusterScoped)
			if tc.wantErr != "" {
				wantError(t, err, tc.wantErr)
			} else if err != nil || show(got) != tc.want {
				t.Errorf("got %s, %v; want %s", show(got), err, tc.want)
			}
			if strings.Contains(fmt.Sprint(err), "c4nary") {
				t.Errorf("the error holds a value: %v", err)
			}
		})
	}
}

func TestFixedPartsAreKnownAtLoad(t *testing.T) {
	e := mustLoad(t, `
- kind: App.a.io
  touch: true
  vars: {ns: platform, names: [b, a]}
  dependsOn:
  - {kind: cm, namespace: "${vars.ns}", name: "${vars.names}"}
  - {kind: cm, selector: {matchLabels: {a: "${vars.ns}"}}}
  - {kind: cm, namespace: "${metadata.namespace}", name: [a, "${spec.b}"]}
`, "")
	for i, want := range []string{"true|platform|[a b]|<nil>", "false||[]|a=platform", "true||[]|<nil>"} {
		d := e.DependsOn[i]
		if got := fmt.Sprintf("%t|%s|%v|%v", d.HasNamespace, d.FixedNamespace, d.FixedNames, d.FixedSelector); got != want {
			t.Errorf("%s: got %s, want %s", d.Origin, got, want)
		}
	}
}

func TestSelectionContains(t *testing.T) {
	obj := objects(t, childWith("name: a, namespace: team, labels: {app: web}"))[0]
	for keys, want := range map[string]bool{
		"name: [a, b]": true, "name: b": false, "name: []": false, "name: a, namespace: other": false,
		"selector: app=web": true, "selector: app=db": false, "": true,
	} {
		e := mustLoad(t, "- {kind: App.a.io, touch: true, dependsOn: [{kind: cm, "+keys+"}]}", "")
		if got, err := e.DependsOn[0].Resolve(e.Scope(app(t, "{}"), "team"), true); err != nil || got.Contains(obj) != want {
			t.Errorf("%s: want %t, got %v", keys, want, err)
		}
	}
}
