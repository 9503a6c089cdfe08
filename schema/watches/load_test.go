package watches

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"knockon.dev/knockon/schema"
)

func TestLoadReadsAnAnsibleShapedFile(t *testing.T) {
	f, err := load(t, "\ufeff"+strings.ReplaceAll(`---
# A comment.
- &base
  version: v1alpha1
  group: cache.example.com
  kind: Memcached
  reconcilePeriod: 90s
  manageStatus: False
  snakeCaseParameters: false
  selector: {matchLabels: {tier: 1}, matchExpressions: [{key: skip, operator: DoesNotExist}]}
  templates: t.yaml
  status: {size: 1}
- {<<: *base, name: 007, namespace: team, manageStatus: "true"}
---
- {kind: cm, touch: {annotation: a.io/requestedAt}, dependsOn: {kind: ns, name: x, optional: yes, fields: .status.phase}}
`, "\n", "\r\n"), child)
	if err != nil {
		t.Fatal(err)
	}
	first, second, third := f.Entries[0], f.Entries[1], f.Entries[2]
	d := third.DependsOn[0]
	got := []any{
		first.Origin, first.Kind.String(), first.ReconcilePeriod, first.ManageStatus, first.HasStatus, first.Selector.String(),
		second.Name, second.ManageStatus, third.Renders, *third.Touch, d.Origin, d.Optional, d.Fields, f.Notes[0], len(f.Sources),
	}
	want := []any{
		"w.yaml:3", "cache.example.com/v1alpha1/Memcached", 90 * time.Second, false, true, "!skip,tier=1",
		"007", true, false, Touch{"a.io/requestedAt"}, "w.yaml:15", true, []schema.Path{schema.NewPath("status", "phase")},
		"w.yaml:9: snakeCaseParameters has no effect in Knockon", 2,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	for metadata, want := range map[string]bool{
		`name: "007", namespace: team, labels: {tier: "1"}`:  true,
		`name: "008", namespace: team, labels: {tier: "1"}`:  false,
		`name: "007", namespace: other, labels: {tier: "1"}`: false,
		`name: "007", namespace: team`:                       false,
	} {
		if second.Selects(objects(t, childWith(metadata))[0]) != want {
			t.Errorf("selects {%s}: want %t", metadata, want)
		}
	}
}

func TestLoadPutsAKindTogether(t *testing.T) {
	for keys, want := range map[string]string{
		`kind: Deployment, version: v1`:          "apps/v1/Deployment",
		`kind: secrets, group: ""`:               "Secret",
		`kind: Service, group: a.io`:             "Service.a.io",
		`kind: App.a.io, version: v2`:            "a.io/v2/App",
		`kind: a.io/v1/App, group: a.io`:         "a.io/v1/App",
		`kind: App, version: v1`:                 "App.v1",
		`kind: App, apiVersion: a.io/v1`:         "a.io/v1/App",
		`kind: App, group: v2.a.io, version: v1`: "v2.a.io/v1/App",
	} {
		if got := mustLoad(t, "- {templates: [], "+keys+"}", "").Kind; got != schema.MustParseKind(want) {
			t.Errorf("%s: got %#v, want %s", keys, got, want)
		}
	}
}

func TestLoadNamesEachMistakeInTheWatchesFile(t *testing.T) {
	const (
		entry  = "- kind: App.a.io\n  templates: []\n  "
		needs  = entry + "dependsOn:\n  - "
		secret = needs + "{kind: Secret, name: s, as: s}\n  "
	)
	for _, tc := range []struct{ text, want string }{
		{"kind: App", "1: a watches file is a list"},
		{"- App", "1: an entry must be a map"},
		{"- templates: []", "1: kind is missing"},
		{"- kind: App", "1: the entry does nothing"},
		{"- {kind: App, touch: true}", "1: touch needs dependsOn"},
		{"- {kind: App, status: {a: 1}}", "1: status needs templates"},
		{"- kind: A B", `1: kind "A B"`},
		{"- {kind: App.a.io, group: b.io}", "1: kind says App.a.io, but group and version say App.b.io"},
		{"- {kind: App, version: a.io/v1}", "1: group and version hold no slash"},
		{"- {kind: App, apiVersion: v1, version: v1}", "1: give apiVersion, or group and version"},
		{"- {kind: Node, namespace: a}", "1: Node is cluster-scoped"},
		{"- {kind: App, templates: }", "1: templates is empty"},
		{"- {kind: App, templates: none/}", "1: templates: none: no such file"},
		{"- {kind: a.io/v1/App, templates: []}\n- {kind: apps.v2.a.io, templates: []}", "2: entries with templates for one kind must give the same version"},
		{strings.Repeat("#", maxFileBytes+1), "1: the file is larger than the limit of 4 MiB"},

		{entry + "dependOn: []", `3: unknown key "dependOn" in an entry; did you mean "dependsOn"?`},
		{entry + "period: 1s", `3: unknown key "period" in an entry; did you mean "reconcilePeriod"?`},
		{entry + "kind: B", `3: duplicate key "kind"`},
		{entry + "role: a", "3: role is not supported, as Knockon runs no Ansible; use templates"},
		{entry + "playbook: a", "3: playbook is not supported"},
		{entry + "finalizer: {}", "3: finalizer is not supported"},
		{entry + "reconcilePeriod: 30", `3: reconcilePeriod "30": want a duration`},
		{entry + "reconcilePeriod: -1s", `3: reconcilePeriod "-1s"`},
		{entry + "manageStatus: maybe", "3: manageStatus must be true or false"},
		{entry + "vars: [a]", "3: vars must be a map"},
		{entry + "namespace: A", `3: namespace "A": not a valid namespace`},
		{entry + "name: ${vars.a}", "3: name must be literal"},
		{entry + "selector: {app: a}", `3: unknown key "app" in a selector`},
		{entry + "selector: {matchLabels: {a: }}", "3: missing value"},
		{entry + "selector: {matchExpressions: [{key: a, operator: Is}]}", `3: not a valid selector: "Is"`},
		{entry + "selector: {matchExpressions: [{key: a, value: b}]}", `3: unknown key "value"`},
		{entry + "selector: ${spec.a}", "3: an entry's selector must be literal"},
		{entry + "status: {conditions: []}", "3: status.conditions is Knockon's own"},
		{entry + "status: {observedGeneration: 1}", "3: status.observedGeneration is Knockon's own"},
		{entry + "status: {a: '${item}'}", `3: ${item}: unknown name "item"`},
		{entry + "status: {a: ${spec.a}}", "3: did not find expected ',' or '}'; put quotes around a ${...}"},
		{entry + "touch: often", "3: touch must be true, false or"},
		{entry + "touch: {anotation: a}", `3: unknown key "anotation"`},
		{entry + "restart: [{kind: deploy}]", "3: a restart target needs a name or a selector"},
		{entry + "restart: [{kind: cj, name: a}]", "3: a CronJob cannot be restarted"},
		{entry + "restart: [{kind: Job, name: a}]", "3: a Job cannot be restarted"},
		{entry + "restart: [{kind: deploy, name: a}]", "3: restart needs an entry for a ConfigMap or a Secret"},

		{needs + "{kind: svc}\n  restart: [{kind: deploy, name: a}]", "5: restart needs a ConfigMap or a Secret in dependsOn"},
		{needs + "{kind: svc}\n  touch: {annotation: a b}", `5: annotation "a b": not a valid annotation key`},
		{needs + "{kind: cm, field: [a]}", `4: unknown key "field" in a dependency; did you mean "fields"?`},
		{needs + "{kind: cm, fields: [a..b]}", `4: path "a..b"`},
		{needs + "{kind: cm, name: a, selector: {}}", "4: give a name or a selector, not both"},
		{needs + "{kind: cm, name: }", "4: name is empty"},
		{needs + "{kind: cm, name: {a: b}}", "4: name must be text"},
		{needs + "{kind: cm, name: a/b}", "4: not a valid name"},
		{needs + "{kind: cm, name: '${vars.typo}'}", `4: ${vars.typo}: missing value: no such key "typo"`},
		{needs + "{kind: cm, name: '${later.a}'}\n  - {kind: cm, as: later}", `4: ${later.a}: unknown name "later"`},
		{needs + "{kind: cm, as: spec}", `4: as: the name "spec" is taken`},
		{needs + "{kind: cm, as: item}", `4: as: the name "item" is taken`},
		{needs + "{kind: cm, as: namespace}", `4: as: "namespace" is a reserved word`},
		{needs + "{kind: cm, as: my-map}", `4: as: "my-map" cannot stand in an expression`},

		{secret + "status: {a: '${s.data.a}'}", "5: ${s.data.a}: status may not read a Secret"},
		{secret + "status: {a: '${[s].map(x, x)}'}", "5: ${[s].map(x, x)}: status may not read a Secret"},
		{secret + "- {kind: cm, name: '${s.data.a}'}", "5: ${s.data.a}: a name may not read a Secret"},
		{secret + "- {kind: cm, selector: {matchLabels: {a: '${s.data.a}'}}}", "5: ${s.data.a}: a selector may not read a Secret"},
		{secret + "restart: [{kind: deploy, name: a, namespace: '${s.data.a}'}]", "5: ${s.data.a}: a namespace may not read a Secret"},
		{"- {kind: Secret, restart: [{kind: deploy, name: '${self.data.a}'}]}", "1: ${self.data.a}: a name may not read a Secret"},

		{"- {kind: cm, restart: [{kind: deploy, namespace: a, name: '${self.data.a}'}]}", "1: a Deployment.apps outside the object's own namespace"},
		{"- {kind: cm, restart: [{kind: deploy, namespace: '${self.data.a}', name: a}]}", "1: a Deployment.apps outside"},
		{"- {kind: App, namespace: a, dependsOn: [{kind: Node, name: '${spec.a}'}]}", "1: a Node outside"},
		{"- {kind: Node, dependsOn: [{kind: cm, name: a}]}", "1: the ConfigMap needs a namespace"},
	} {
		t.Run(tc.want, func(t *testing.T) {
			_, err := load(t, tc.text, "")
			wantError(t, err, "w.yaml:"+tc.want)
		})
	}
}

const withSecrets = `
- kind: App.a.io
  templates: t.yaml
  dependsOn: [{kind: Secret, name: "${spec.s}", as: s}, {kind: Secret, as: all}]
`

func TestLoadNamesEachMistakeInATemplate(t *testing.T) {
	const noSecret = ": a child's metadata may not read a Secret"
	for _, tc := range []struct{ text, want string }{
		{"kind: ConfigMap", "1: the object has no apiVersion"},
		{"apiVersion: v1\nkind: ${spec.kind}", "2: kind must be literal"},
		{"apiVersion: ${spec.v}\nkind: Pod", "1: apiVersion must be literal"},
		{"apiVersion: v1\nkind: cm", `2: in an object, the kind "cm" is written ConfigMap`},
		{childWith("generateName: a"), "1: the template has no metadata.name"},
		{child + "data: {a: '${spec.}'}", "4: ${spec.}: Syntax error"},
		{child + "data: {'${spec.a}': b}", `4: the key "${spec.a}" holds an expression`},
		{child + "a: ${true ? 1 : 2}", "4: mapping values are not allowed in this context; put quotes"},
		{childWith("name: a, annotations: {knockon.dev/foreach: x}"), `3: unknown key "knockon.dev/foreach" in annotations; did you mean "knockon.dev/for-each"?`},
		{childWith("name: a, annotations: {knockon.dev/when: spec.a}"), "3: knockon.dev/when must be one expression"},
		{childWith("name: a, annotations: {knockon.dev/for-each: spec.a}"), "3: knockon.dev/for-each must be one expression"},
		{childWith("name: '${s.data.a}'"), "3: ${s.data.a}" + noSecret},
		{childWith("name: a, labels: '${s.data}'"), "3: ${s.data}" + noSecret},
		{childWith("name: '${item}', annotations: {knockon.dev/for-each: '${s.data.map(k, s.data[k])}'}"), "3: ${item}" + noSecret},
		{childWith("name: '${item.data.a}', annotations: {knockon.dev/for-each: '${all}'}"), "3: ${item.data.a}" + noSecret},
		{
			childWith(`name: '${item.metadata}', annotations: {knockon.dev/for-each: '${all.map(x, {"metadata": x.data.a})}'}`),
			"3: ${item.metadata}" + noSecret,
		},
	} {
		t.Run(tc.want, func(t *testing.T) {
			_, err := load(t, withSecrets, tc.text)
			wantError(t, err, "t.yaml:"+tc.want)
		})
	}
}

func TestLoadAllowsTheseUsesOfASecret(t *testing.T) {
	for template, readsBody := range map[string]bool{
		childWith("name: '${s != null ? s.metadata.name : string(size(all))}'"):                                            false,
		childWith("name: '${item.metadata.name}', annotations: {knockon.dev/for-each: '${all}'}"):                          false,
		childWith("name: '${item.metadata.name}', annotations: {knockon.dev/for-each: '${all.filter(x, has(x.data.a))}'}"): true,
		childWith("name: a, annotations: {knockon.dev/when: '${has(s.data.a)}'}"):                                          true,
		child + "data: ${s.data}": true,
	} {
		if got := mustLoad(t, withSecrets, template).ReadsSecret; got != readsBody {
			t.Errorf("ReadsSecret is %t for\n%s", got, template)
		}
	}
}

func TestLoadReadsAFolderThatIsAMountedConfigMap(t *testing.T) {
	writeFiles(t, map[string]string{
		"etc/w.yaml": "- {kind: App, templates: t/}", "etc/t/..data/b.yml": child, "etc/t/a.json": child,
		"etc/t/.hidden.yaml": "[", "etc/t/README.md": "[", "etc/t/sub.yaml/c.yaml": "[",
		"empty.yaml": "- {kind: App, templates: role}", "role/a.yaml.j2": "",
	})
	if err := os.Symlink("..data/b.yml", "etc/t/b.yml"); err != nil {
		t.Fatal(err)
	}
	f, err := Load("etc/w.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var origins []string
	for _, template := range f.Entries[0].Templates {
		origins = append(origins, template.Origin)
	}
	if diff := cmp.Diff([]string{"etc/t/a.json:1", "etc/t/b.yml:1"}, origins); diff != "" {
		t.Error(diff)
	}
	if link, _ := filepath.Abs("etc/t/b.yml"); string(f.Sources[link]) != child || len(f.Sources) != 3 {
		t.Errorf("Sources = %q", f.Sources)
	}
	_, err = Load("empty.yaml")
	wantError(t, err, "empty.yaml:1: templates: role holds no .yaml")
}
