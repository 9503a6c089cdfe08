package faults

import (
	"strings"

	"knockon.dev/knockon/e2e/harness"
)

const firstProjects = 8

// populate brings the cluster and the model to their first checkpoint.
func (r *run) populate() {
	r.h.InstallOpenShiftGroups()
	for _, kind := range []string{"Database", "Backup", "Site"} {
		r.h.Applyf(`
			apiVersion: apiextensions.k8s.io/v1
			kind: CustomResourceDefinition
			metadata: {name: %[1]ss.%[3]s}
			spec:
			  group: %[3]s
			  scope: Namespaced
			  names: {kind: %[2]s, plural: %[1]ss}
			  versions:
			    - name: v1
			      served: true
			      storage: true
			      subresources: {status: {}}
			      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}`,
			strings.ToLower(kind), kind, ourGroup)
	}
	for _, namespace := range []string{"shop", "platform"} {
		r.h.Applyf("{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", namespace)
	}
	for _, s := range r.sources {
		s.used, s.spare = r.fresh("value"), r.fresh("value")
		r.h.Apply(s.manifest())
	}
	r.h.Apply(onCall)
	r.h.ApplyFile("testdata/followers.yaml")
	for _, s := range r.allSites() {
		r.h.Apply(s.manifest())
	}

	r.replicas = startReplicas(r.t, r.h, r.witness)
	r.h.RestartControllerManager() // its garbage collector must know the new kinds
	for _, q := range r.quotas {
		r.drawQuota(q)
		r.h.Apply(q.manifest())
	}
	for range firstProjects {
		r.addProject()
	}
	steady, lagging := &quota{name: "steady"}, &quota{name: "lagging"}
	r.pinnedQuotas = []*quota{steady, lagging}
	for _, q := range r.pinnedQuotas {
		q.hard = r.freshLimit("pods")
		r.h.Apply(q.manifest())
	}
	r.lagging = r.addPinnedProject("lagging", lagging)
	r.audited = r.addPinnedProject("audited", steady, auditor)
	r.contested = r.addPinnedProject("contested", steady)
	r.checkpoint()
}

// apply sends a manifest of the model's. It does not hand a new object to the clean-up.
func (r *run) apply(manifest string) revision {
	r.note("apply %s", manifest)
	objects, err := harness.Parse(manifest)
	r.h.Must(err)
	applied, err := r.h.Cluster.ApplyObject(r.t.Context(), objects[0])
	r.h.Must(err)
	return revisionOf(applied)
}

func (r *run) remove(kind, key string) {
	r.note("delete %s %s", kind, key)
	r.h.Delete(kind, key)
}
