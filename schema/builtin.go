package schema

import (
	"cmp"
	"slices"
)

// Builtin resolves a stable built-in kind without a cluster, at k's version if it gives one.
func Builtin(k KindRef) (Resource, bool) {
	for _, b := range builtins {
		if !k.AnyGroup && k.Group != b.group {
			continue
		}
		if k.named(b.kind) || k.named(b.plural) || slices.ContainsFunc(b.shortNames, k.named) {
			return Resource{
				Group: b.group, Version: cmp.Or(k.Version, b.version), Kind: b.kind, Plural: b.plural,
				Namespaced: b.traits&namespaced != 0, HasStatus: b.traits&withStatus != 0,
			}, true
		}
	}
	return Resource{}, false
}

const (
	namespaced = 1 << iota
	withStatus
)

// builtins has the core group first, so that a bare Event is the core one.
var builtins = []struct {
	group, version, kind, plural string
	shortNames                   []string
	traits                       int
}{
	{"", "v1", "ConfigMap", "configmaps", []string{"cm"}, namespaced},
	{"", "v1", "Endpoints", "endpoints", []string{"ep"}, namespaced},
	{"", "v1", "Event", "events", []string{"ev"}, namespaced},
	{"", "v1", "LimitRange", "limitranges", []string{"limits"}, namespaced},
	{"", "v1", "Namespace", "namespaces", []string{"ns"}, withStatus},
	{"", "v1", "Node", "nodes", []string{"no"}, withStatus},
	{"", "v1", "PersistentVolume", "persistentvolumes", []string{"pv"}, withStatus},
	{"", "v1", "PersistentVolumeClaim", "persistentvolumeclaims", []string{"pvc"}, namespaced | withStatus},
	{"", "v1", "Pod", "pods", []string{"po"}, namespaced | withStatus},
	{"", "v1", "PodTemplate", "podtemplates", nil, namespaced},
	{"", "v1", "ReplicationController", "replicationcontrollers", []string{"rc"}, namespaced | withStatus},
	{"", "v1", "ResourceQuota", "resourcequotas", []string{"quota"}, namespaced | withStatus},
	{"", "v1", "Secret", "secrets", nil, namespaced},
	{"", "v1", "Service", "services", []string{"svc"}, namespaced | withStatus},
	{"", "v1", "ServiceAccount", "serviceaccounts", []string{"sa"}, namespaced},
	{"admissionregistration.k8s.io", "v1", "MutatingWebhookConfiguration", "mutatingwebhookconfigurations", nil, 0},
	{"admissionregistration.k8s.io", "v1", "ValidatingAdmissionPolicy", "validatingadmissionpolicies", nil, withStatus},
	{"admissionregistration.k8s.io", "v1", "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings", nil, 0},
	{"admissionregistration.k8s.io", "v1", "ValidatingWebhookConfiguration", "validatingwebhookconfigurations", nil, 0},
	{"apiextensions.k8s.io", "v1", "CustomResourceDefinition", "customresourcedefinitions", []string{"crd", "crds"}, withStatus},
	{"apiregistration.k8s.io", "v1", "APIService", "apiservices", nil, withStatus},
	{"apps", "v1", "ControllerRevision", "controllerrevisions", nil, namespaced},
	{"apps", "v1", "DaemonSet", "daemonsets", []string{"ds"}, namespaced | withStatus},
	{"apps", "v1", "Deployment", "deployments", []string{"deploy"}, namespaced | withStatus},
	{"apps", "v1", "ReplicaSet", "replicasets", []string{"rs"}, namespaced | withStatus},
	{"apps", "v1", "StatefulSet", "statefulsets", []string{"sts"}, namespaced | withStatus},
	{"autoscaling", "v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers", []string{"hpa"}, namespaced | withStatus},
	{"batch", "v1", "CronJob", "cronjobs", []string{"cj"}, namespaced | withStatus},
	{"batch", "v1", "Job", "jobs", nil, namespaced | withStatus},
	{"certificates.k8s.io", "v1", "CertificateSigningRequest", "certificatesigningrequests", []string{"csr"}, withStatus},
	{"coordination.k8s.io", "v1", "Lease", "leases", nil, namespaced},
	{"discovery.k8s.io", "v1", "EndpointSlice", "endpointslices", nil, namespaced},
	{"events.k8s.io", "v1", "Event", "events", []string{"ev"}, namespaced},
	{"flowcontrol.apiserver.k8s.io", "v1", "FlowSchema", "flowschemas", nil, withStatus},
	{"flowcontrol.apiserver.k8s.io", "v1", "PriorityLevelConfiguration", "prioritylevelconfigurations", nil, withStatus},
	{"networking.k8s.io", "v1", "Ingress", "ingresses", []string{"ing"}, namespaced | withStatus},
	{"networking.k8s.io", "v1", "IngressClass", "ingressclasses", nil, 0},
	{"networking.k8s.io", "v1", "NetworkPolicy", "networkpolicies", []string{"netpol"}, namespaced},
	{"node.k8s.io", "v1", "RuntimeClass", "runtimeclasses", nil, 0},
	{"policy", "v1", "PodDisruptionBudget", "poddisruptionbudgets", []string{"pdb"}, namespaced | withStatus},
	{"rbac.authorization.k8s.io", "v1", "ClusterRole", "clusterroles", nil, 0},
	{"rbac.authorization.k8s.io", "v1", "ClusterRoleBinding", "clusterrolebindings", nil, 0},
	{"rbac.authorization.k8s.io", "v1", "Role", "roles", nil, namespaced},
	{"rbac.authorization.k8s.io", "v1", "RoleBinding", "rolebindings", nil, namespaced},
	{"scheduling.k8s.io", "v1", "PriorityClass", "priorityclasses", []string{"pc"}, 0},
	{"storage.k8s.io", "v1", "CSIDriver", "csidrivers", nil, 0},
	{"storage.k8s.io", "v1", "CSINode", "csinodes", nil, 0},
	{"storage.k8s.io", "v1", "CSIStorageCapacity", "csistoragecapacities", nil, namespaced},
	{"storage.k8s.io", "v1", "StorageClass", "storageclasses", []string{"sc"}, 0},
	{"storage.k8s.io", "v1", "VolumeAttachment", "volumeattachments", nil, withStatus},
}
