package importer

import (
	"bytes"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"knockon.dev/knockon/internal/wellknown"
)

// maxKeys is the CRD's bound on namespaceLabels, and on namespaceAnnotations.
const maxKeys = 256

// othersKeys match the labels and annotations in which another program keeps its own
// records. In a definition they would be changed back whenever that program changes them.
var othersKeys = []string{
	// Deploy tools.
	"kubectl.kubernetes.io/last-applied-configuration", "applyset.kubernetes.io/*", "config.k8s.io/owning-inventory",
	"app.kubernetes.io/managed-by", "app.kubernetes.io/instance", "meta.helm.sh/*", "helm.sh/chart",
	"argocd.argoproj.io/instance", "argocd.argoproj.io/tracking-id", "argocd.argoproj.io/installation-id",
	"*.toolkit.fluxcd.io/name", "*.toolkit.fluxcd.io/namespace", "kapp.k14s.io/*", "objectset.rio.cattle.io/*",
	// OpenShift gives each new namespace its own user IDs and SELinux level.
	"openshift.io/sa.scc.*", "security.openshift.io/MinimallySufficientPodSecurityStandard", "olm.operatorgroup.uid/*",
	// Rancher, hierarchical namespaces and Kopf operators.
	"cattle.io/status", "lifecycle.cattle.io/*", "*.tree.hnc.x-k8s.io/depth", "kopf.zalando.org/*",
}

// labelSyncers are the field managers under which OpenShift derives Pod Security labels from a namespace's SCCs.
var labelSyncers = []string{"pod-security-admission-label-synchronization-controller", "cluster-policy-controller"}

// takeMetadata keeps the namespace's labels and annotations, so that it comes back with them if it is deleted.
func (p *project) takeMetadata(ns object) {
	annotations := maps.Clone(ns.Annotations)
	p.description, p.requester = annotations[wellknown.DescriptionAnnotation], annotations[wellknown.RequesterAnnotation]
	delete(annotations, wellknown.DescriptionAnnotation)
	delete(annotations, wellknown.RequesterAnnotation)

	p.labels = p.takeKeys("labels", ns.Labels, syncedLabels(ns))
	p.annotations = p.takeKeys("annotations", annotations, nil)
}

func (p *project) takeKeys(what string, pairs map[string]string, synced sets.Set[string]) map[text]text {
	var keys []string
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		switch {
		case strings.HasPrefix(key, wellknown.Prefix), key == "kubernetes.io/metadata.name": // reserved
		case synced.Has(key), isOthersKey(key):
			p.omittedKeys = append(p.omittedKeys, key)
		default:
			keys = append(keys, key)
		}
	}
	if len(keys) > maxKeys {
		keys = preferring(keys, func(key string) bool { return strings.Contains(key, "kubernetes.io/") })
		p.notef("left alone: the %s %s: a definition holds at most %d", what, strings.Join(keys[maxKeys:], ", "), maxKeys)
		keys = keys[:maxKeys]
	}
	taken := map[text]text{}
	for _, key := range keys {
		taken[text(key)] = text(pairs[key])
	}
	return taken
}

func isOthersKey(key string) bool {
	return slices.ContainsFunc(othersKeys, func(pattern string) bool {
		matches, _ := path.Match(pattern, key)
		return matches
	})
}

// syncedLabels returns the labels that OpenShift has set, and nobody else.
func syncedLabels(ns object) sets.Set[string] {
	synced, chosen := sets.New[string](), sets.New[string]()
	for _, entry := range ns.ManagedFields {
		var owned fieldpath.Set
		if encoded, err := json.Marshal(entry.FieldsV1); err != nil || owned.FromJSON(bytes.NewReader(encoded)) != nil {
			continue
		}
		into := chosen
		if slices.Contains(labelSyncers, entry.Manager) {
			into = synced
		}
		for field := range owned.WithPrefix(fieldpath.FieldNameElement("metadata")).WithPrefix(fieldpath.FieldNameElement("labels")).Members.All() {
			if field.FieldName != nil {
				into.Insert(*field.FieldName)
			}
		}
	}
	return synced.Difference(chosen)
}
