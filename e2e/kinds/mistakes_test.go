package kinds_test

import (
	"fmt"
	"strings"
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

func TestEachMistakeExitsTwoBeforeAnyWrite(t *testing.T) {
	h := harness.New(t)
	user := h.User("cluster-admin")
	const entry = "- kind: ConfigMap\n  touch: true\n"
	var aliases strings.Builder
	aliases.WriteString(entry + "  vars:\n    a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n")
	for i := 1; i < 12; i++ {
		fmt.Fprintf(&aliases, "    a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 10))
	}
	file := func(content string) string { return harness.ConfigFlag(t, content) }

	for _, tc := range []struct {
		name, flag string
		words      []string
	}{
		{"a kind with too many slashes", "--watch=a/b/c/d", []string{"--watch", "a/b/c/d", "Kind.group"}},
		{"a kind with no name", "--definition-gvk=.example.com", []string{"--definition-gvk", "missing"}},
		{"a field that we do not have", "--field=definition.admin=spec.owners", []string{"--field", "definition.admin", "definition.admins"}},
		{"a field with no path", "--field=definition.admins", []string{"--field", "NAME=PATH"}},
		{"a path that is not closed", "--field=definition.admins=spec.owners[0", []string{"--field", "not closed"}},
		{"a field at no version", "--field=definition.admins@=spec.owners", []string{"--field", "version"}},
		{"several fields in one annotation", `--field=quota.resourceQuota=metadata.annotations["limits"]`, []string{"--field", "quota.resourceQuota.hard"}},
		{"a trigger with no target", "--trigger=from=ConfigMap", []string{"--trigger", "to"}},
		{"a trigger with a misspelt key", "--trigger=from=ConfigMap,to=Service,feild=data", []string{"--trigger", "feild", "field"}},
		{"a limit with no period", "--trigger-limit=30", []string{"--trigger-limit", "30"}},
		{"a label that cannot be one", "--adopt-label=not a key", []string{"--adopt-label", "not a key"}},
		{"a file that is not there", "--config=no-such-watches.yaml", []string{"no-such-watches.yaml"}},
		{"an unknown key", file(entry + "  dependOn: []\n"), []string{"watches.yaml:3", "dependOn", "dependsOn"}},
		{"an Ansible role", file(entry + "  role: memcached\n"), []string{"watches.yaml:3", "role", "templates", "touch"}},
		{"an expression that does not compile", file(entry + "  dependsOn:\n    - kind: Service\n      name: ${spec.}\n"), []string{"watches.yaml:5", "spec."}},
		{"a namespace of a tenant's choosing", file(entry + "  dependsOn:\n    - {kind: Secret, name: a, namespace: '${self.data.from}'}\n"), []string{"watches.yaml:4", "namespace"}},
		{"a file that is too large", file(entry + strings.Repeat("# padding\n", 2<<20)), []string{"watches.yaml", "MiB"}},
		{"a file that is nested too deeply", file(entry + "  vars: {a: " + strings.Repeat("[", 5000) + strings.Repeat("]", 5000) + "}\n"), []string{"watches.yaml:3", "nest"}},
		{"aliases that expand without end", file(aliases.String()), []string{"watches.yaml", "alias"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			mark := h.Mark()
			result := h.Knockon("run", "--kubeconfig="+user.Kubeconfig, "--metrics-bind-address=0", "--health-probe-bind-address=0", tc.flag)
			if result.Code != 2 || result.Stdout != "" {
				t.Errorf("want exit status 2 and nothing on stdout, got %s", result)
			}
			expectWords(t, result.Stderr, tc.words...)
			if writes := h.Since(mark, user.Username).Writes(); len(writes) > 0 {
				t.Errorf("want no writes, got:\n%s", writes)
			}
		})
	}
}
