package commands

import (
	"strings"
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

func TestRenderNeedsNoCluster(t *testing.T) {
	const examples = "../../manifests/examples/"
	h := harness.New(t)
	d := desk{T: h, t: t}
	render := func(stdin string, args ...string) harness.Result {
		cmd := h.Command("knockon", append([]string{"render", "--kubeconfig=none-such"}, args...)...)
		cmd.Stdin = strings.NewReader(stdin)
		return h.Run(cmd)
	}
	const memcached = "--config=" + examples + "memcached/watches.yaml"

	ns := h.Namespace("cache")
	h.Apply(h.Succeeds(render("", memcached, "-f", examples+"memcached/crd.yaml", "-f", examples+"memcached/sample.yaml", "-n", ns)))
	d.equal("the replicas applied", "3", h.Get("Deployment", ns+"/sample-memcached").Field("spec.replicas"))

	projects := "--config=" + examples + "project-templates/watches.yaml"
	d.expect(render("", projects, "-f", examples+"project-templates/sample.yaml"), 0, "kind: NetworkPolicy", "namespace: atlas")
	d.expect(render(definition("atlas", ""), projects, "-f-"), 1, "platform/pull-secret does not exist", "add the dependency with -f")
	d.expect(render(definition("atlas", ""), memcached, "-f-"), 1, "they are for cache.example.com/v1alpha1/Memcached")

	clash := harness.WriteFiles(t, map[string]string{
		"watches.yaml": "- {group: knockon.dev, kind: ProjectDefinition, templates: quota.yaml}",
		"quota.yaml":   "{apiVersion: v1, kind: ResourceQuota, metadata: {name: default}}",
	})
	d.expect(render(definition("atlas", ""), "--config="+clash+"/watches.yaml", "-f-"), 1, "ResourceQuota atlas/default has a name that is taken")

	folder := harness.WriteFiles(t, map[string]string{
		"a.yaml":    "\ufeffapiVersion: cache.example.com/v1alpha1\r\nkind: Memcached\r\nmetadata: {name: a} # first\r\n",
		"b.json":    `{"apiVersion": "cache.example.com/v1alpha1", "kind": "Memcached", "metadata": {"name": "b"}}`,
		"notes.txt": "not YAML: [",
	})
	d.expect(render("", memcached, "-f", folder), 0, "name: a-memcached", "name: b-memcached")
	d.expect(render("", "-f", folder), 2, "--config")
	d.expect(render("", memcached), 2, "-f FILE")
	d.expect(render("{apiVersion: v1, kind: Secret}", memcached, "-f-"), 2, "stdin: a Secret has no metadata.name")
}
