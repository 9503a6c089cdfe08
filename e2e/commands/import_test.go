package commands

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"

	"knockon.dev/knockon/e2e/harness"
)

func binding(namespace, name, roleKind, role, subjects string) string {
	return fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {namespace: %s, name: %s},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: %s, name: %s}, subjects: [%s]}`+"\n---\n", namespace, name, roleKind, role, subjects)
}

func resourceQuota(namespace, metadata, spec string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: %s, %s}, spec: {%s}}\n---\n", namespace, metadata, spec)
}

// tenants returns a cluster that grew by hand: four tiers under any name and
// spelling, shared groups, custom Roles for ServiceAccounts, and a few oddities.
func tenants(namespaces []string) string {
	var file strings.Builder
	for i, ns := range namespaces {
		fmt.Fprintf(&file, "{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {team: t%d}}}\n---\n", ns, i)
		tier := i%4 + 1
		name, memory := []string{"small", "medium", "large", "huge"}[i%4], fmt.Sprintf("%dGi", tier)
		if i >= 4 {
			name, memory = []string{"default", ns + "-quota"}[i%2], fmt.Sprintf("%dMi", tier*1024)
		}
		if i < 8 {
			file.WriteString(resourceQuota(ns, "name: "+name, fmt.Sprintf("hard: {pods: '%d', requests.memory: %s}", 10*tier, memory)))
		}
		if tier == 1 {
			fmt.Fprintf(&file, "{apiVersion: v1, kind: LimitRange, metadata: {namespace: %s, name: limits}, spec: {limits: [{type: Container, max: {memory: 1Gi}}]}}\n---\n", ns)
		}
		fmt.Fprintf(&file, "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {namespace: %s, name: deployer}, rules: [{apiGroups: [''], resources: [pods], verbs: [create]}]}\n---\n", ns)
		file.WriteString(binding(ns, "owners", "ClusterRole", "admin", fmt.Sprintf("{kind: User, name: owner%d}", i%2)) +
			binding(ns, "developers", "ClusterRole", "edit", fmt.Sprintf("{kind: Group, name: 'oidc:team%d'}, {kind: User, name: '007'}", i%2)) +
			binding(ns, ns+"-reader", "ClusterRole", "view", "{kind: Group, name: auditors}") +
			binding(ns, "deployer", "Role", "deployer", "{kind: ServiceAccount, name: ci, namespace: "+namespaces[0]+"}"))
	}
	odd := namespaces[len(namespaces)-1]
	return file.String() +
		resourceQuota(odd, "name: chart, annotations: {meta.helm.sh/release-name: base}", "hard: {pods: '7', secrets: '9'}") +
		resourceQuota(odd, "name: tighter", "hard: {pods: '5'}") +
		resourceQuota(odd, "name: batch", "hard: {pods: '2'}, scopes: [Terminating]") +
		binding(odd, "robots", "ClusterRole", "edit", "{kind: ServiceAccount, name: ci, namespace: "+namespaces[0]+"}")
}

// standing returns what everybody may do, by the server's word, and the limits in force.
func (d desk) standing(namespaces []string, hasGroups bool) map[string]string {
	standing := map[string]string{}
	people := map[string][]string{
		"owner0": nil, "owner1": nil, "007": nil, "developer": {"oidc:team0"}, "auditor": {"auditors"}, "stranger": nil,
		"system:serviceaccount:" + namespaces[0] + ":ci": nil,
	}
	if hasGroups { // as OpenShift does when somebody logs in
		for _, group := range d.List("Group.user.openshift.io", "") {
			for _, user := range group.Fields("users[*]") {
				people[user] = append(people[user], group.GetName())
			}
		}
	}
	for _, ns := range namespaces {
		for user, groups := range people {
			for _, action := range []string{"create rolebindings.rbac.authorization.k8s.io", "get secrets", "create pods", "list pods"} {
				verb, kind, _ := strings.Cut(action, " ")
				standing[fmt.Sprintln(ns, user, action)] = fmt.Sprint(d.Can(user, verb, kind, ns, groups...))
			}
		}
		for _, q := range d.List("ResourceQuota", ns) {
			for _, name := range []string{"pods", "secrets", `requests\.memory`} {
				key := fmt.Sprintln(ns, q.Field("spec.scopes"), name)
				limit, err := resource.ParseQuantity(q.Field("spec.hard." + name))
				if lowest, known := standing[key]; err == nil && (!known || limit.Cmp(resource.MustParse(lowest)) < 0) {
					standing[key] = limit.String()
				}
			}
		}
		for _, r := range d.List("LimitRange", ns) {
			standing[ns+" ranges"] += r.Field("spec.limits")
		}
	}
	return standing
}

func TestImportChangesNobodysLimitsOrAccess(t *testing.T) {
	t.Run("on Kubernetes", func(t *testing.T) { testImport(newDesk(t), false) })
	t.Run("with OpenShift Groups", func(t *testing.T) { testImport(newDesk(t), true) })
}

func testImport(d desk, hasGroups bool) {
	t := d.t
	if hasGroups {
		d.InstallOpenShiftGroups()
		d.Apply("{apiVersion: user.openshift.io/v1, kind: Group, metadata: {name: auditors}, users: [owner1]}")
	}
	op := d.StartOperator()
	var namespaces []string
	for i := range 9 {
		namespaces = append(namespaces, d.Name(fmt.Sprint("team", i)))
	}
	odd := namespaces[8]
	for _, earlier := range d.List("Namespace", "", "team") { // the selector would find those that are still terminating
		d.WaitGone("Namespace", earlier.GetName())
	}
	d.Create(tenants(namespaces))
	d.Must(d.Cluster.SyncRBAC(t.Context()))
	before := d.standing(namespaces, hasGroups)
	d.equal("an owner's standing", "true", before[fmt.Sprintln(namespaces[0], "owner0", "get secrets")])

	imported := d.run("", "import", "-l", "team")
	d.expect(imported, 0, "Definitions: 9, new quotas: 4, namespaces skipped: 0",
		odd+`: left alone: RoleBinding "deployer"`, odd+`: left alone: RoleBinding "robots"`, odd+`: left alone: ResourceQuota "batch"`,
		odd+`: warning: Helm tracks ResourceQuota "chart"`)
	d.equal("a plan before consent", []string{"NamespaceConflict"}, d.plan(imported.Stdout).effects()[odd])

	// The page's own commands, all but the last of which leave the projects as they are.
	commands := strings.SplitAfter(strings.TrimSpace(blocks(t, "docs/commands.md")["import"]), "\n")
	dir := t.TempDir()
	shell := func(lines []string) {
		cmd := d.Command("sh", "-ec", strings.Join(lines, ""))
		cmd.Dir = dir
		d.Succeeds(d.Run(cmd))
	}
	shell(commands[:len(commands)-1])
	file, err := os.ReadFile(filepath.Join(dir, "projects.yaml"))
	d.Must(err)
	foretold := d.plan(string(file))
	d.equal("what the plan says of limits and access", effects{}, foretold.effects())

	mark := op.Mark()
	shell(commands[len(commands)-1:])
	objects, err := harness.Parse(string(file))
	d.Must(err)
	var quotas []string
	for _, obj := range objects {
		d.DeleteAtEnd(obj.GetKind(), obj.GetName())
		if obj.GetKind() == "ProjectQuota" {
			quotas = append(quotas, obj.GetName())
		}
	}
	d.equal("the tiers", []string{"huge", "large", "medium", "small"}, quotas)
	d.provisioned(namespaces...)
	d.Eventually(func() error {
		if left := len(foretold.writes()) - len(writesOf(op.Since(mark))); left > 0 {
			return fmt.Errorf("%d writes are still to come", left)
		}
		return nil
	})
	op.Settle()
	d.equal("the operator's writes", foretold.writes(), writesOf(op.Since(mark)))
	d.Must(d.Cluster.SyncRBAC(t.Context()))
	d.equal("limits and access", before, d.standing(namespaces, hasGroups))

	d.Patch("ProjectDefinition", namespaces[0], "spec: {admins: []}")
	d.WaitCannot("owner0", "get", "secrets", namespaces[0], namespaces[0]+"-admin") // so no old binding is left behind
	again := d.run("", "import", "-l", "team")
	d.expect(again, 0, "it is a project already")
	d.equal("a second import", "", again.Stdout)
}

func TestAnImportedNamespaceComesBackWithItsLabelsAndAnnotations(t *testing.T) {
	d := newDesk(t)
	d.StartOperator()
	name, crowded := d.Name("legacy"), d.Name("crowded")
	d.Applyf(`
		apiVersion: v1
		kind: Namespace
		metadata:
		  name: %s
		  labels: {pod-security.kubernetes.io/enforce: restricted, "on": "no", "007": "1e3", "null": "", day: "2024-01-01"}
		  annotations: {Example.com/Note: " two\nlines ", json: '{"a": [1]}', merge: "<<", openshift.io/display-name: Maps}`, name)
	want := d.Get("Namespace", name)
	d.Patch("Namespace", name, "metadata: {annotations: {openshift.io/sa.scc.uid-range: 1000/10}}")
	d.Succeeds(d.Kubectl("label", "namespace", name, "pod-security.kubernetes.io/warn=baseline", "--field-manager=pod-security-admission-label-synchronization-controller"))
	labels := "pod-security.kubernetes.io/enforce: baseline"
	for i := range 256 {
		labels += fmt.Sprintf(", k%03d: v", i)
	}
	d.Applyf("{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {%s}}}", crowded, labels)

	imported := d.run("", "import", name, crowded)
	d.expect(imported, 0, "maintain: openshift.io/sa.scc.uid-range, pod-security.kubernetes.io/warn\n", crowded+": left alone: the labels k255:")
	d.Delete("Namespace", name)
	d.Delete("Namespace", crowded)
	d.Apply(imported.Stdout)
	d.provisioned(name, crowded)

	got := d.Get("Namespace", name)
	gotLabels, gotAnnotations := got.GetLabels(), got.GetAnnotations()
	delete(gotLabels, harness.ProjectLabel)
	delete(gotAnnotations, "knockon.dev/managed")
	d.equal("labels", want.GetLabels(), gotLabels)
	d.equal("annotations", want.GetAnnotations(), gotAnnotations)
	d.equal("the crowded namespace's level", "baseline", d.Get("Namespace", crowded).GetLabels()["pod-security.kubernetes.io/enforce"])
}
