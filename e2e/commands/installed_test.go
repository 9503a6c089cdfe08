package commands

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

// deploy applies the Deployment and the ConfigMap that "knockon manifests" prints, and returns the Deployment's key.
func (d desk) deploy(flags ...string) (key string) {
	d.t.Helper()
	objects, err := harness.Parse(d.Succeeds(d.Knockon(append([]string{"manifests"}, flags...)...)))
	d.Must(err)
	for _, obj := range objects {
		if obj.GetKind() == "Deployment" || obj.GetKind() == "ConfigMap" {
			_, err := d.Cluster.ApplyObject(d.t.Context(), obj)
			d.Must(err)
			d.DeleteAtEnd(obj.GetKind(), obj.Key())
			key = obj.Key()
		}
	}
	return key
}

// limitedTo returns the desk of a user who may get and list only these resources.
func (d desk) limitedTo(resources string) desk {
	role := d.Name("limited")
	d.Applyf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %s},
	  rules: [{apiGroups: ["*"], resources: [%s], verbs: [get, list]}]}`, role, resources)
	d.user = d.User(role)
	return d
}

func TestCommandsUseTheFlagsOfTheInstall(t *testing.T) {
	const (
		projectKinds = "projectdefinitions, projectquotas, namespaces, resourcequotas, limitranges, rolebindings, groups, clusterroles"
		using        = "Using the flags of Deployment knockon-system/knockon: "
		// What a plan shows with the install's --role, without it, and with its watches file.
		withRole, withoutRole, withTemplate = "gains edit", "gains admin", "ServiceAccount robot"
	)
	config := harness.WriteFiles(t, map[string]string{
		"config/watches.yaml":  "- {group: knockon.dev, kind: ProjectDefinition, templates: ../templates/}",
		"templates/robot.yaml": "{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot, labels: {for: '${spec.requester}'}}}",
	})
	flags := []string{"--role=admin=edit", "--config=" + filepath.Join(config, "config", "watches.yaml")}
	d := newDesk(t)
	d.installCRDs()
	name := d.Name("atlas")
	file := definition(name, "admins: [ann], requester: ann")
	plan := func(d desk, flags ...string) harness.Result {
		return d.run(file, append([]string{"plan", "-f-"}, flags...)...)
	}

	d.step("none", func(d desk) { d.expect(plan(d), 0, "no install was found", withoutRole) })

	d.step("one", func(d desk) {
		d.deploy(flags...)
		result := plan(d, "--log-level=error")
		d.expect(result, 0, withRole, withTemplate)
		if !strings.HasPrefix(result.Stderr, using+"--role=admin=edit --config=") || strings.Count(result.Stderr, "\n") != 1 {
			d.t.Errorf("want one line on stderr that names the install and its flags: %s", result)
		}
		d.expect(d.run(definition(name, ""), "plan", "-f-"), 0, "RenderFailed", " ../templates/robot.yaml:1")

		op := d.StartOperator(flags...)
		d.Apply(file)
		d.provisioned(name)
		op.Settle()
		d.equal("the project's children", []string{"Namespace " + name + " Exists child", "RoleBinding " + name + "-admin Exists child", "ServiceAccount robot Exists child"},
			lines(d.why("projectdefinition/"+name).Dependents))

		legacy := d.Namespace("legacy")
		d.Apply(binding(legacy, "team", "ClusterRole", "admin", "{kind: User, name: ann}"))
		d.expect(d.run("", "import", legacy), 0, using, `left alone: RoleBinding "team"`)
	})
	key := d.deploy(flags...)
	file = definition(d.Name("borealis"), "admins: [ann], requester: ann")

	d.step("a flag of the operator's turns the search off", func(d desk) {
		result := plan(d, "--projects")
		d.expect(result, 0, withoutRole)
		d.equal("stderr", "", result.Stderr)
	})

	d.step("too few rights", func(d desk) {
		d.expect(plan(d.limitedTo(projectKinds)), 0, "you may not list Deployments", withoutRole)
		d.expect(plan(d.limitedTo(projectKinds+", deployments")), 0, using, "leaves out the install's watches file", "forbidden", withRole)

		local := d.limitedTo(projectKinds + ", serviceaccounts")
		d.Apply(binding("knockon-system", d.Name("look"), "ClusterRole", "view", fmt.Sprintf("{kind: User, name: %q}", local.user.Username)))
		d.WaitCan(local.user.Username, "list", "deployments.apps", "knockon-system")
		d.expect(plan(local), 0, using, withTemplate)
	})

	d.step("several", func(d desk) {
		elsewhere := d.Namespace("ops")
		d.deploy("--name=blue", "--state-namespace="+elsewhere, "--role=admin=view")
		d.expect(plan(d), 0, "has 2 installs", "--name=blue --state-namespace="+elsewhere, using, withRole)
		d.expect(plan(d, "--name=blue"), 0, "gains view")
		d.deploy("--name=green", "--state-namespace="+elsewhere)
		d.expect(plan(d, "--state-namespace="+elsewhere), 2, "has 2 installs", "--name=green")
	})

	d.step("edited by hand", func(d desk) {
		args := func(more string) {
			d.Succeeds(d.Kubectl("patch", "deployment", "-n", "knockon-system", "knockon", "--type=json", "-p",
				`[{"op": "replace", "path": "/spec/template/spec/containers/0/args", "value": ["run", `+more+`]}]`))
		}
		args(`"--role", "admin=$(POD_NAMESPACE)", "--kubeconfig=/in/the/pod", "--of-a-later-release=1"`)
		d.expect(plan(d), 0, "gains knockon-system", "another version", "--of-a-later-release")
		args(`"--groups=ldap"`)
		d.expect(plan(d), 1, "cannot use the flags of Deployment "+key, "--groups")

		// The same paths on the user's machine are other files.
		args(fmt.Sprintf("%q", flags[1]))
		d.expect(plan(d), 0, "is in none of the ConfigMaps")
		args(`"--config=/etc/knockon/config/config/watches.yaml"`)
		d.Patchf("ConfigMap", key, `data: {config_watches.yaml: "- {group: knockon.dev, kind: ProjectDefinition, templates: %s/templates}"}`, config)
		d.expect(plan(d), 1, "no relative path into its ConfigMaps")
	})
}
