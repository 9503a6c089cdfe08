package commands

import (
	"encoding/base64"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

// A node is the JSON that the command prints.
type node struct {
	Kind, Name, State, Message string
	Problem, Child             bool
	Fields, Purposes           []string
	DependsOn, Dependents      []node
}

func (d desk) why(args ...string) node {
	d.t.Helper()
	var root node
	d.decode(d.run("", append([]string{"why", "-o", "json"}, args...)...), &root)
	return root
}

// lines gives each node as "Kind name State link", with a ! before a problem.
func lines(nodes []node) []string {
	var lines []string
	for _, n := range nodes {
		line := append([]string{n.Kind, n.Name, n.State}, n.Fields...)
		if n.Child {
			line = append(line, "child")
		}
		if n.Problem {
			line[0] = "!" + line[0]
		}
		lines = append(lines, strings.Join(line, " "))
	}
	return lines
}

func TestWhyLeadsFromAQuotaToItsStuckProjects(t *testing.T) {
	d := newDesk(t)
	op := d.StartOperator()
	tier, prefix, taken := d.Name("tier"), d.Name("fine"), d.Namespace("taken")
	paused, refused := d.Name("paused"), d.Name("refused")
	file := quota(tier, "resourceQuota: {hard: {pods: 10}}") + definition(paused, "suspend: true, quota: {quotaName: %s}", tier) +
		definition(refused, "admins: [ann], quota: {quotaName: %s}", tier) + definition(taken, "quota: {quotaName: %s}", tier)
	for i := range 12 {
		file += definition(fmt.Sprintf("%s-%02d", prefix, i), "quota: {quotaName: %s}", tier)
	}
	d.Apply(file)
	d.provisioned(refused)
	d.freezeQuota(refused)
	d.Patch("ProjectQuota", tier, "spec: {resourceQuota: {hard: {pods: 20}}}")
	d.WaitCondition("ProjectDefinition", refused, "Ready", "False", "ApplyFailed")
	d.WaitCondition("ProjectQuota", tier, "Ready", "False", "UpdateFailed")
	op.Settle()

	d.step("the three come first, each with its cause", func(d desk) {
		root := d.why("projectquota/" + tier)
		const fields = " spec.limitRange spec.resourceQuota"
		d.equal("dependents", 15, len(root.Dependents))
		d.equal("the first of them", []string{
			"!ProjectDefinition " + paused + " Suspended" + fields,
			"!ProjectDefinition " + refused + " ApplyFailed" + fields,
			"!ProjectDefinition " + taken + " NamespaceConflict" + fields,
			"ProjectDefinition " + prefix + "-00 Provisioned" + fields,
		}, lines(root.Dependents[:4]))
		d.expect(d.run("", "why", "projectquotas.knockon.dev", tier), 0, "12 of 15", "frozen for audit", "kubectl annotate namespace "+taken, "9 more, all healthy")
		d.expect(d.run("", "why", "knockon.dev/v1beta1/ProjectQuota/"+tier, "--all"), 0, prefix+"-11")
		d.expect(d.run("", "why", "ProjectQuota/"+tier, "-o", "mermaid"), 0, "flowchart LR", refused+`<br>ApplyFailed"]:::problem`)
	})

	d.step("a project has its quota above and its children below", func(d desk) {
		root := d.why("projectdefinition/" + refused)
		d.equal("depends on", []string{"!ProjectQuota " + tier + " UpdateFailed spec.limitRange spec.resourceQuota"}, lines(root.DependsOn))
		d.equal("dependents", []string{
			"!ResourceQuota default Overdue child", "Namespace " + refused + " Exists child", "RoleBinding " + refused + "-admin Exists child",
		}, lines(root.Dependents))
	})

	d.step("a child leads up to the quota", func(d desk) {
		owners := d.why("quota/default", "-n", prefix+"-00").DependsOn
		d.equal("owners", []string{"ProjectDefinition " + prefix + "-00 Provisioned child"}, lines(owners))
		d.equal("their quota", tier, owners[0].DependsOn[0].Name)
	})

	d.step("what is not there is an error only if nothing waits for it", func(d desk) {
		waiting := d.Name("waiting")
		d.Apply(definition(waiting, "quota: {quotaName: to-come}"))
		d.WaitCondition("ProjectDefinition", waiting, "Ready", "False", "QuotaNotFound")
		d.expect(d.run("", "why", "projectquota/to-come"), 0, "✗ ProjectQuota to-come  Missing", waiting+"  QuotaNotFound")
		d.expect(d.run("", "why", "projectquota/none-such"), 1, "ProjectQuota none-such does not exist")
		d.expect(d.run("", "why", "gizmo/x"), 1, "gizmo", "does not serve")
		d.expect(d.run("", "why", "small"), 2, "KIND/NAME")
	})
}

func TestWhyFollowsTriggersRestartsAndTemplates(t *testing.T) {
	config := harness.WriteFiles(t, map[string]string{
		"watches.yaml": `
- {group: b.example.com, kind: Backup, touch: true, dependsOn: [{kind: databases.a.example.com, name: "${spec.database}", fields: [spec.endpoint]}]}
- group: a.example.com
  kind: Database
  dependsOn: [{kind: Secret, name: login, as: login}, {kind: ConfigMap, name: tuning, optional: true}]
  templates: copy.yaml
`,
		"copy.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: copy}, data: {password: '${login.data.password}'}}\n",
	})
	d := newDesk(t, "--projects=false", "--restarts", "--config="+filepath.Join(config, "watches.yaml"))
	d.ApplyFile("../../manifests/examples/triggers/crds.yaml")
	ns := d.Namespace("shop")
	const password, next = "first-hunter2", "second-hunter2"
	d.Applyf(`
		{apiVersion: v1, kind: Secret, metadata: {namespace: %[1]s, name: login}, stringData: {password: %[2]s}}
		---
		{apiVersion: a.example.com/v1, kind: Database, metadata: {namespace: %[1]s, name: orders}, spec: {endpoint: one}}
		---
		{apiVersion: b.example.com/v1, kind: Backup, metadata: {namespace: %[1]s, name: nightly}, spec: {database: orders}}
		---
		apiVersion: apps/v1
		kind: Deployment
		metadata: {namespace: %[1]s, name: api, annotations: {knockon.dev/restart: auto}}
		spec:
		  replicas: 0
		  selector: {matchLabels: {app: api}}
		  template:
		    metadata: {labels: {app: api}}
		    spec: {containers: [{name: api, image: api, env: [{name: PASSWORD, valueFrom: {secretKeyRef: {name: login, key: password}}}]}]}`, ns, password)
	op := d.StartOperator(d.flags...)
	d.WaitExists("Secret", ns+"/copy")
	op.Settle()
	d.Patch("Database", ns+"/orders", "spec: {endpoint: two}")
	d.Eventually(func() error {
		op.Settle()
		if tree := d.run("", "why", "secret/login", "-n", ns); strings.Contains(tree.Stdout, "✗") || !strings.Contains(tree.Stdout, "last triggered at") {
			return fmt.Errorf("not at rest: %s", tree)
		}
		return nil
	})
	op.Stop()

	secret := d.why("secret/login", "-n", ns)
	d.equal("dependents of the Secret", []string{"Database orders Exists data.password", "Deployment api Exists binaryData.password data.password"}, lines(secret.Dependents))
	d.equal("dependents of the Database", []string{"Backup nightly Exists spec.endpoint", "Secret copy Exists child"}, lines(secret.Dependents[0].Dependents))
	d.equal("what the Database depends on", []string{"ConfigMap tuning Missing", "Secret login Exists data.password"}, lines(d.why("database/orders", "-n", ns).DependsOn))
	d.equal("what the Deployment depends on", []string{"Secret login Exists binaryData.password data.password"}, lines(d.why("deploy/api", "-n", ns).DependsOn))

	d.equal("why each reads the Secret", [][]string{{"input"}, {"source"}}, [][]string{secret.Dependents[0].Purposes, secret.Dependents[1].Purposes})
	d.expect(d.run("", "why", "database/orders", "-n", ns), 0, "(input: data.password)", "(source: spec.endpoint)", "(child)")

	d.Patchf("Secret", ns+"/login", "stringData: {password: %s}", next)
	d.expect(d.run("", "why", "secret/login", "-n", ns), 0, "✗ Deployment "+ns+"/api  Overdue", "✗ Secret "+ns+"/copy  Overdue")
	for _, format := range []string{"text", "json", "mermaid"} {
		result := d.run("", "why", "secret/login", "-n", ns, "-o", format, "--log-level=debug")
		for _, value := range []string{"hunter2", base64.StdEncoding.EncodeToString([]byte(password)), base64.StdEncoding.EncodeToString([]byte(next))} {
			if result.Code != 0 || strings.Contains(result.String(), value) {
				t.Errorf("want success without %s: %s", value, result)
			}
		}
	}
}

func TestAnObjectThatNoOperatorHasSeenIsNotHealthy(t *testing.T) {
	d := newDesk(t)
	d.installCRDs()
	tier, name := d.Name("tier"), d.Name("atlas")
	file := quota(tier, "resourceQuota: {hard: {pods: 10}}") + definition(name, "quota: {quotaName: %s}", tier)
	d.Apply(file)
	objects := map[string]string{"ProjectQuota": tier, "ProjectDefinition": name}
	for kind, name := range objects {
		d.equal(kind+"'s status", any(map[string]any{"observedGeneration": int64(-1)}), d.Get(kind, name).Object["status"])
		d.equal(kind+"'s state", "NotReady", d.why(kind+"/"+name).State)
	}
	d.expect(d.run(file, "plan", "-f-"), 0, "2 of 2 objects in the files unchanged", "No project would change")

	op := d.StartOperator()
	for kind, name := range objects {
		d.WaitCondition(kind, name, "Ready", "True", "")
		d.equal(kind+"'s observed generation", "1", d.Get(kind, name).Field("status.observedGeneration"))
	}
	op.Settle()
	op.Stop()
	mark := op.Mark()
	d.Apply(file)
	op.Start()
	op.ExpectNoWrites(mark)
}
