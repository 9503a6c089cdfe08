package commands

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

// A plan is the JSON that the command prints.
type plan struct {
	Projects []struct {
		Name         string
		Limits       []struct{ Scope, Resource, Old, New string }
		Gains, Loses []struct{ Kind, Name, Role, Namespace string }
		Objects      []struct{ Action, Kind, Namespace, Name string }
		OverLimit    []struct{ Resource, Used, Limit string }
		Unmeasured   []string
		NotReady     *struct{ Reason string }
	}
}

func (d desk) plan(file string) plan {
	d.t.Helper()
	var p plan
	d.decode(d.run(file, "plan", "-f", "-", "-o", "json"), &p)
	return p
}

// effects returns, by project, all that the plan says beside its objects.
func (p plan) effects() map[string][]string {
	effects := map[string][]string{}
	for _, project := range p.Projects {
		note := func(words ...string) {
			effects[project.Name] = append(effects[project.Name], strings.Join(strings.Fields(strings.Join(words, " ")), " "))
		}
		for _, l := range project.Limits {
			note(l.Scope, l.Resource, cmp.Or(l.Old, "none"), "to", cmp.Or(l.New, "none"))
		}
		for _, g := range project.Gains {
			note(g.Kind, g.Name, "gains", g.Role, g.Namespace)
		}
		for _, g := range project.Loses {
			note(g.Kind, g.Name, "loses", g.Role, g.Namespace)
		}
		for _, e := range project.OverLimit {
			note("uses", e.Used, "of", e.Limit, e.Resource)
		}
		for _, resource := range project.Unmeasured {
			note("unmeasured", resource)
		}
		if project.NotReady != nil {
			note(project.NotReady.Reason)
		}
	}
	return effects
}

// writes returns the requests that the plan predicts, each once.
func (p plan) writes() []string {
	verbs := map[string][]string{"create": {"write"}, "update": {"write"}, "delete": {"delete"}, "replace": {"delete", "write"}}
	var writes []string
	for _, project := range p.Projects {
		for _, o := range project.Objects {
			for _, verb := range verbs[o.Action] {
				writes = append(writes, fmt.Sprintf("%s %ss %s/%s", verb, strings.ToLower(o.Kind), o.Namespace, o.Name))
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(writes)))
}

func writesOf(requests harness.Requests) []string {
	var writes []string
	for _, r := range requests.Writes().Except("events") {
		verb, namespace := "write", r.Namespace
		if r.Verb == "delete" {
			verb = r.Verb
		}
		if r.Resource == "namespaces" {
			namespace = ""
		}
		if r.Code < 300 && r.Group != "knockon.dev" {
			writes = append(writes, fmt.Sprintf("%s %s %s/%s", verb, r.Resource, namespace, r.Name))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(writes)))
}

type effects = map[string][]string

func TestPlanForetellsWhatTheOperatorDoes(t *testing.T) {
	config := harness.WriteFiles(t, map[string]string{
		"watches.yaml": "- {group: knockon.dev, kind: ProjectDefinition, selector: {matchLabels: {card: 'yes'}}, templates: card.yaml}\n",
		"card.yaml":    "{apiVersion: v1, kind: ConfigMap, metadata: {name: card}, data: {project: '${metadata.name}'}}\n",
	})
	d := newDesk(t, "--config="+filepath.Join(config, "watches.yaml"))
	d.InstallOpenShiftGroups()
	op := d.StartOperator(d.flags...)
	tier, a, b, c, fresh, outside := d.Name("tier"), d.Name("a"), d.Name("b"), d.Name("c"), d.Name("fresh"), d.Namespace("outside")
	d.Apply(quota(tier, "resourceQuota: {hard: {pods: 10}}") +
		definition(a, "admins: [ann], members: [bob], quota: {quotaName: %s}", tier) +
		definition(b, "admins: [ann], quota: {quotaName: %s, overrides: {pods: 30}}", tier) +
		definition(c, "readers: [cat]"))
	d.Applyf(`
		{apiVersion: user.openshift.io/v1, kind: Group, metadata: {name: %[1]s-staff}, users: [dan]}
		---
		{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {namespace: %[2]s, name: guests},
		 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}, subjects: [{kind: Group, name: %[1]s-member}]}`, a, outside)
	d.provisioned(a, b, c)
	d.runPods(a, 2)
	d.WaitField("ResourceQuota", b+"/default", "status.used.pods", "0")

	// Each edit is applied, and so is the ground of the next.
	for _, edit := range []struct {
		name, file string
		want       effects
	}{
		{"a description reaches no project", quota(tier, "description: Tier, resourceQuota: {hard: {pods: '10'}}"), nil},
		{"a lower limit passes an override by", quota(tier, "resourceQuota: {hard: {pods: 1}}"), effects{a: {"pods 10 to 1", "uses 2 of 1 pods"}}},
		{"a new range comes with the server's defaults", quota(tier, "resourceQuota: {hard: {pods: 1}}, limitRange: {limits: [{type: Container, default: {memory: 1.5Gi}}]}"), effects{
			a: {"Container default memory none to 1536Mi", "Container defaultRequest memory none to 1536Mi"},
			b: {"Container default memory none to 1536Mi", "Container defaultRequest memory none to 1536Mi"},
		}},
		{"members change wherever their Group is bound", definition(a, "admins: [ann], members: [eve], groups: {readers: [%s-staff]}, quota: {quotaName: %s}", a, tier), effects{a: {
			"User eve gains edit", "Group " + a + "-staff gains view", "User dan gains view", "User eve gains view " + outside,
			"User bob loses edit", "User bob loses view " + outside,
		}}},
		{"a new scope replaces the quota", definition(b, "admins: [ann], quota: {quotaDefinition: {resourceQuota: {hard: {pods: 30}, scopes: [BestEffort]}}}"), effects{b: {
			"pods 30 to none", "BestEffort pods none to 30", "Container default memory 1536Mi to none", "Container defaultRequest memory 1536Mi to none", "unmeasured pods",
		}}},
		{"the last user leaves a project that is to be deleted with its definition", definition(c, "deletionPolicy: Delete"), effects{c: {"User cat loses view"}}},
		{"a new project comes with its quota and its templates", quota(fresh, "resourceQuota: {hard: {pods: 3}}") +
			strings.Replace(definition(fresh, "admins: [fay], deletionPolicy: Delete, quota: {quotaName: %s}", fresh), "{name:", "{labels: {card: 'yes'}, name:", 1),
			effects{fresh: {"pods none to 3", "User fay gains admin"}}},
		{"a label that leaves the file takes its templates along", definition(fresh, "admins: [fay], deletionPolicy: Delete, quota: {quotaName: %s}", fresh), nil},
		{"a missing quota revokes and grants nothing", definition(fresh, "admins: [gus], deletionPolicy: Delete, quota: {quotaName: none-such}"), effects{fresh: {"User fay loses admin", "QuotaNotFound"}}},
		{"a suspended project is named", definition(a, "suspend: true, quota: {quotaName: %s}", tier), effects{a: {"Suspended"}}},
		{"an edit of its quota names it again", quota(tier, "resourceQuota: {hard: {pods: 7}}"), effects{a: {"Suspended"}}},
	} {
		op.Settle()
		foretold := d.plan(edit.file)
		d.equal(edit.name, edit.want, foretold.effects())

		mark := op.Mark()
		d.Apply(edit.file)
		objects, err := harness.Parse(edit.file)
		d.Must(err)
		for _, obj := range objects {
			d.WaitFor(obj.GetKind(), obj.GetName(), func(o harness.Object) error {
				return o.CheckCondition("Ready", string(o.Condition("Ready").Status), "")
			})
		}
		d.Eventually(func() error {
			op.Settle()
			if done := writesOf(op.Since(mark)); len(done) < len(foretold.writes()) {
				return fmt.Errorf("%s: foretold %q, done %q", edit.name, foretold.writes(), done)
			}
			return nil
		})
		d.equal(edit.name+": the operator's writes", foretold.writes(), writesOf(op.Since(mark)))
		d.equal(edit.name+": a second plan", plan{}, d.plan(edit.file))
	}
}

func TestPlanOnItsOwn(t *testing.T) {
	d := newDesk(t)
	op := d.StartOperator()
	tier, a, b := d.Name("tier"), d.Name("a"), d.Name("b")
	d.Apply(quota(tier, "resourceQuota: {hard: {pods: 10}}") +
		definition(a, "admins: [ann], quota: {quotaName: %s}", tier) + definition(b, "admins: [bob], quota: {quotaName: %s}", tier))
	d.provisioned(a, b)
	d.runPods(a, 2)
	d.WaitField("ResourceQuota", b+"/default", "status.used.pods", "0")
	op.Stop()

	d.step("--fail-over-limit fails only beyond the limit", func(d desk) {
		d.expect(d.run(quota(tier, "resourceQuota: {hard: {pods: 2}}"), "plan", "-f-", "--fail-over-limit"), 0, "10 → 2")
		d.expect(d.run(quota(tier, "resourceQuota: {hard: {pods: 1}}"), "plan", "-f-"), 0, "1 over a new limit")
		d.expect(d.run(quota(tier, "resourceQuota: {hard: {pods: 1}}"), "plan", "-f-", "--fail-over-limit"), 1, "10 → 1", "1 project would be over")
	})

	d.step("drift is no part of a plan", func(d desk) {
		d.Patch("ResourceQuota", a+"/default", "spec: {hard: {secrets: 5}}")
		d.Delete("RoleBinding", a+"/"+a+"-admin")
		p := d.plan(quota(tier, "resourceQuota: {hard: {pods: 20}}"))
		d.equal("effects", effects{a: {"pods 10 to 20"}, b: {"pods 10 to 20"}}, p.effects())
		d.equal("writes", []string{"write resourcequotas " + a + "/default", "write resourcequotas " + b + "/default"}, p.writes())
	})

	d.step("what kubectl get prints changes nothing", func(d desk) {
		d.expect(d.run(d.Succeeds(d.Kubectl("get", "projectquota/"+tier, "projectdefinition/"+a, "projectdefinition/"+b, "-o", "yaml")), "plan", "-f-"), 0, "3 of 3 objects in the files unchanged", "No project would change")
	})

	d.step("a field that was patched in survives as it does kubectl apply", func(d desk) {
		apply := d.Command("kubectl", "apply", "-f-")
		apply.Stdin = strings.NewReader(definition(b, "admins: [bob], readers: [cat], quota: {quotaName: %s}", tier))
		d.Succeeds(d.Run(apply))
		d.Patch("ProjectDefinition", b, "spec: {suspend: true}")
		result := d.run(definition(b, "admins: [bob], quota: {quotaName: %s}", tier), "plan", "-f-")
		d.expect(result, 0, b+"  spec.readers\n", "Suspended")
	})

	d.step("bad input names its cause", func(d desk) {
		d.expect(d.run(definition(a, "admin: [ann]"), "plan", "-f-"), 1, "has no field spec.admin")
		d.expect(d.run(quota("unused", "resourceQuota: {hard: {pods: many}}"), "plan", "-f-"), 1, `spec.resourceQuota.hard["pods"] must be a quantity`)
		d.expect(d.run(strings.Replace(quota(tier, ""), "v1beta1", "v9", 1), "plan", "-f-"), 1, "write it as knockon.dev/v1beta1")
		d.expect(d.run("{apiVersion: v1, kind: ConfigMap, metadata: {name: x}}", "plan", "-f-"), 1, "the files hold no ProjectDefinition")
		d.expect(d.run(definition(a, "")+strings.Replace(quota(tier, ""), "Quota", "Qouta", 1), "plan", "-f-"), 1, "has no kind ProjectQouta")
		d.expect(d.run("kind: [", "plan", "-f-"), 2, "stdin:")
		d.expect(d.run("", "plan", "-f", "none-such.yaml"), 2, "none-such.yaml")
		d.expect(d.run("", "plan", "-f-", "-o", "xml"), 2, "want one of text, json")
	})

	d.step("too few rights are an error, not an empty plan", func(d desk) {
		d.user = d.User("view")
		d.expect(d.run(quota(tier, ""), "plan", "-f-"), 1, "forbidden")
	})
}

func TestPlanReadsOtherKindsAtAnyVersion(t *testing.T) {
	d := newDesk(t, "--definition-gvk=Tenant.plan.example.com", "--field=definition.admins=spec.owners")
	versions := map[string]string{"v1": "owners", "v1beta1": "owners", "v1alpha1": "leads"}
	var served []string
	for _, version := range slices.Sorted(maps.Keys(versions)) {
		served = append(served, fmt.Sprintf(`{name: %s, served: true, storage: %t, schema: {openAPIV3Schema: {type: object, properties:
		  {spec: {type: object, properties: {%s: {type: array, items: {type: string}}}}}}}}`, version, version == "v1", versions[version]))
	}
	d.Applyf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: tenants.plan.example.com},
	  spec: {group: plan.example.com, scope: Cluster, names: {kind: Tenant, plural: tenants}, versions: [%s]}}`, strings.Join(served, ", "))
	op := d.StartOperator(d.flags...)
	name := d.Name("maps")
	tenant := func(name, version, user string) string {
		return fmt.Sprintf("{apiVersion: plan.example.com/%s, kind: Tenant, metadata: {name: %s}, spec: {%s: [%s]}}", version, name, versions[version], user)
	}
	d.Apply(tenant(name, "v1", "ann"))
	d.WaitExists("RoleBinding", name+"/"+name+"-admin")
	d.DeleteAtEnd("Namespace", name)
	op.Settle()

	want := effects{name: {"User bob gains admin", "User ann loses admin"}}
	d.equal("at the operator's version", want, d.plan(tenant(name, "v1", "bob")).effects())
	d.equal("at another with the same fields", want, d.plan(tenant(name, "v1beta1", "bob")).effects())
	d.equal("with no status to report in", effects{"default": {"NamespaceConflict"}}, d.plan(tenant("default", "v1", "bob")).effects())
	d.expect(d.run(tenant(name, "v1alpha1", "bob"), "plan", "-f-"), 1, "has no spec.owners", "--field")
	d.flags = append(d.flags, "--field=definition.admins@v1alpha1=spec.leads")
	d.equal("at a version with a layout of its own", want, d.plan(tenant(name, "v1alpha1", "bob")).effects())
}
