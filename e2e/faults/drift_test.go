package faults

import (
	"fmt"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// disturbProject edits or deletes one of a project's children.
func (r *run) disturbProject() {
	p := r.pickProject(func(p *project) bool { return !p.deleted })
	if p == nil {
		return
	}
	access := p.name + "-" + pick(r.random, levels)
	limits, binding, bundle := p.name+"/default", p.name+"/"+access, p.name+"/ca-bundle"
	stripLabel := fmt.Sprintf("metadata: {labels: {%s: null}}", projectLabel)
	stranger := r.fresh("stranger")

	pick(r.random, []func(){
		func() { r.tamper("ResourceQuota", limits, `spec: {hard: {pods: "9999", limits.cpu: "64"}}`) },
		func() { r.tamper("ResourceQuota", limits, stripLabel) },
		func() { r.tamper("ResourceQuota", limits, deletion); p.hasLimits = false },
		func() { r.tamper("LimitRange", limits, `spec: {limits: [{type: Container, default: {cpu: "9"}}]}`) },
		func() { r.tamper("LimitRange", limits, deletion) },
		func() { r.tamper("RoleBinding", binding, fmt.Sprintf("subjects: [{kind: User, name: %s}]", stranger)) },
		func() { r.tamper("RoleBinding", binding, stripLabel) },
		func() { r.tamper("RoleBinding", binding, deletion) },
		func() { r.tamper(groupKind, access, fmt.Sprintf("users: [%s]", stranger)) },
		func() { r.tamper(groupKind, access, stripLabel) },
		func() { r.tamper(groupKind, access, deletion) },
		func() { r.tamper("ConfigMap", bundle, "data: {copy: tampered}") },
		func() { r.tamper("ConfigMap", bundle, "metadata: {labels: null}") },
		func() { r.tamper("ConfigMap", bundle, deletion) },
		func() { r.tamper("Namespace", p.name, stripLabel) },
		func() {
			if r.tamper("Namespace", p.name, fmt.Sprintf("metadata: {labels: {theirs: %s}}", stranger)) {
				p.theirLabel = stranger
			}
		},
	})()
}

func (r *run) disturbSite() {
	page := fmt.Sprintf("shop/%s-%s", pick(r.random, r.sites).name, pick(r.random, []string{"home", "news", "about"}))
	r.tamper("ConfigMap", page, pick(r.random, []string{"data: {copy: tampered}", "data: null", deletion}))
}

// prod causes events and writes of ConfigMaps, and draws nothing. It changes an input, because
// repeated drift would be a fight.
func (r *run) prod() {
	r.prods++
	r.prodded.more = []string{strconv.Itoa(r.prods) + "th"}
	r.apply(r.prodded.manifest())
}

// deletion stands in the place of a patch.
const deletion = "deleted"

// tamper reports whether the object was there.
func (r *run) tamper(kind, key, patch string) bool {
	var err error
	if patch == deletion {
		err = r.h.Cluster.Delete(r.t.Context(), kind, key)
	} else {
		_, err = r.h.Cluster.Patch(r.t.Context(), kind, key, patch)
	}
	if apierrors.IsNotFound(err) {
		return false
	}
	r.h.Must(err)
	r.note("tamper with %s %s: %s", kind, key, patch)
	return true
}
