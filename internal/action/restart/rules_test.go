package restart

import "testing"

// follow makes the world's only way in a watches file.
func (w *world) follow(t *testing.T, config string) {
	w.options.Reloader = false
	w.Follow(t, config)
}

func TestATargetsNamespaceMayBeMadeFromTheSources(t *testing.T) {
	w := newWorld(t, deployment("", "")+`
		---
		{apiVersion: v1, kind: ConfigMap, metadata: {namespace: sh, name: shared}, data: {a: one}}`)
	w.follow(t, `[{kind: ConfigMap, name: shared, restart: [{kind: Deployment, namespace: "${metadata.namespace}op", name: api}]}]`)
	first := w.restarts()
	w.Objects[0].Object["data"] = map[string]any{"a": "two"}
	if second := w.restarts(); first || !second {
		t.Errorf("restarted at first sight: %t; after the change: %t", first, second)
	}
}

func TestSpellingOutTheOwnNamespaceChangesNothing(t *testing.T) {
	w := newWorld(t, deployment("", ""))
	w.follow(t, `[{kind: ConfigMap, name: shared, restart: [{kind: Deployment, namespace: "${metadata.namespace}", name: api}]}]`)
	first := w.restarts()
	w.put("shared", map[string]any{"a": "one"})
	if second := w.restarts(); first || !second {
		t.Errorf("restarted at first sight: %t; once the source is created: %t", first, second)
	}
}

func TestOneObjectsBadNameIsNoOtherWorkloadsConcern(t *testing.T) {
	w := newWorld(t, deployment("", "")+`
		---
		{apiVersion: v1, kind: Service, metadata: {namespace: shop, name: other, annotations: {source: a/b}}}
		---
		{apiVersion: v1, kind: Service, metadata: {namespace: shop, name: api, annotations: {source: settings}}}`)
	w.follow(t, `[{kind: Service, dependsOn: [{kind: ConfigMap, name: "${metadata.annotations.source}", as: source}],
  restart: [{kind: Deployment, name: "${metadata.name}"}]}]`)
	w.Start()
	wantWarning(t, w.Pass())
	if w.record() == "" {
		t.Error("the workload's own source is not followed")
	}
}
