package templates

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"knockon.dev/knockon/schema"
	"knockon.dev/knockon/schema/watches"
)

func TestWhatRemainsOfABindingWhileADependencyIsUnknown(t *testing.T) {
	const (
		onlyAnn  = `[{kind: User, name: ann}]`
		unknown  = `'${cm.?data.?users.orValue([])}'`
		perItem  = `annotations: {knockon.dev/for-each: "${cm.data.teams}"}`
		disabled = `annotations: {knockon.dev/when: "${spec.enabled}"}`
	)
	binding := func(metadata, role, subjects string) string {
		return fmt.Sprintf("---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {%s}, roleRef: {kind: ClusterRole, name: %s}, subjects: %s}\n", metadata, role, subjects)
	}
	// The live binding is team-a, which binds ann, bob and cy to view. Cy has left the project.
	for _, c := range []struct {
		name, templates string
		want            string
	}{
		{"its subjects read no dependency", binding("name: team-a", "view", onlyAnn), "ann"},
		{"only its annotation fails", binding(`name: team-a, annotations: {a: "${spec.missing}"}`, "view", onlyAnn), "ann"},
		{"only its condition fails", binding(`name: team-a, annotations: {knockon.dev/when: "${cm.data.on}"}`, "view", onlyAnn), "ann"},
		{"its subjects read the dependency, even with a default", binding("name: team-a", "view", unknown), "ann bob"},
		{"its template leaves the subjects to others", strings.Replace(binding("name: team-a", "view", "[]"), ", subjects: []", "", 1), "ann bob"},
		{"nobody is left", binding("name: team-a", "view", "[]"), "deleted"},
		{"it is switched off", binding("name: team-a, "+disabled, "view", unknown), "deleted"},
		{"it has left the templates", binding("name: other", "view", unknown), "deleted"},
		{"it has moved to another namespace", binding("name: team-a, namespace: away", "view", unknown), "deleted"},
		{"an unknown list may hold it", binding(`name: "team-${item}", `+perItem, "view", unknown), "ann bob"},
		{"that list gives other names", binding(`name: "ops-${item}", `+perItem, "view", unknown), "deleted"},
		{"that list gives another role", binding(`name: "${item}", `+perItem, "edit", unknown), "deleted"},
		{"its own template is off, whatever such a list holds", binding(`name: "${item}", `+perItem, "view", unknown) + binding("name: team-a, "+disabled, "view", onlyAnn), "deleted"},
		{"its role has changed", binding("name: team-a", "edit", onlyAnn), "ann"},
	} {
		t.Run(c.name, func(t *testing.T) {
			entry := loadEntry(t, `[{kind: App.example.com, dependsOn: [{kind: ConfigMap, name: staff, as: cm}], templates: t.yaml}]`, c.templates)
			objects, err := schema.ReadObjects("objects", []byte("{apiVersion: example.com/v1, kind: App, metadata: {name: web, namespace: home}, spec: {enabled: false}}\n"+
				binding("name: team-a, namespace: home", "view", `[{kind: User, name: ann}, {kind: User, name: bob}, {kind: User, name: cy}]`)))
			if err != nil {
				t.Fatal(err)
			}
			scope := entry.Scope(objects[0], "home")
			scope.MarkUnknown(entry.DependsOn[0])

			v := Revocation{Leaving: func(s rbacv1.Subject) bool { return s.Name == "cy" }}.judge(objects[1], entry.Grants(scope))
			names, _ := schema.MustParsePath("subjects[*].name").Get(map[string]any{"subjects": v.subjects})
			got := fmt.Sprint(names)
			if v.delete {
				got = "[deleted]"
			}
			if v.superseded != (c.name == "its role has changed") {
				t.Errorf("superseded: %t", v.superseded)
			}
			if got != "["+c.want+"]" {
				t.Errorf("got %s, want [%s]", got, c.want)
			}
		})
	}
}

func loadEntry(t *testing.T, entry, templates string) *watches.Entry {
	t.Helper()
	dir := t.TempDir()
	for name, text := range map[string]string{"w.yaml": entry, "t.yaml": templates} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	file, err := watches.Load(filepath.Join(dir, "w.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	return file.Entries[0]
}
