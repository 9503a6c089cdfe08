// Package wellknown names the labels, annotations and finalizers by which Knockon
// and its users mark objects. They live in clusters, so none may ever change.
package wellknown

import "strings"

// Prefix begins each key of Knockon's own. Users may not set those through a definition.
const Prefix = "knockon.dev/"

// Set by users.
const (
	// AdoptAnnotation offers an existing object to the project or owner that it names.
	AdoptAnnotation = Prefix + "adopt"
	// RestartAnnotation has a workload follow what its pods use.
	RestartAnnotation = Prefix + "restart"
	// RestartOnAnnotation has a workload follow the sources that it lists.
	RestartOnAnnotation = Prefix + "restart-on"
	// IgnoreAnnotation opts a source or a workload out of restarts.
	IgnoreAnnotation = Prefix + "ignore"
)

// Set on projects.
const (
	// ProjectLabel is on each of a project's objects, and holds its name.
	ProjectLabel = Prefix + "project"
	// QuotaLabel on a namespace names the quota that it follows.
	QuotaLabel = Prefix + "quota"
	// ManagedAnnotation on a namespace records what its definition has set.
	ManagedAnnotation = Prefix + "managed"
	// OverridesAnnotation on a ResourceQuota names the limits that its definition overrides.
	OverridesAnnotation = Prefix + "overrides"
	// RevokingAnnotation on a namespace lists who has yet to be taken out of the bindings that templates made.
	RevokingAnnotation = Prefix + "revoking"
	// DeleteFinalizer holds a definition whose namespace is to go with it.
	DeleteFinalizer = Prefix + "delete-namespace"

	// DescriptionAnnotation and RequesterAnnotation on a namespace are OpenShift's.
	DescriptionAnnotation = "openshift.io/display-name"
	RequesterAnnotation   = "openshift.io/requester"
)

// Set on the children of templates.
const (
	// InstallLabel names the install that made the child. Only such objects are cached.
	InstallLabel = Prefix + "managed-by"
	// OwnerLabel tells the child from those of other owners.
	OwnerLabel = Prefix + "owner"
	// AppliedAnnotation holds a digest of what was last applied, a Secret's values left out.
	AppliedAnnotation = Prefix + "applied"
	// PullSecretsAnnotation on a ServiceAccount lists those of its imagePullSecrets that a template put there.
	PullSecretsAnnotation = Prefix + "pull-secrets"
)

// Set by touches and restarts.
const (
	// TriggeredByAnnotation says what changed.
	TriggeredByAnnotation = Prefix + "triggered-by"
	// TriggeredAtAnnotation says when the object was touched.
	TriggeredAtAnnotation = Prefix + "triggered-at"
	// RestartedAtAnnotation is on a pod template, whose pods roll when it changes.
	RestartedAtAnnotation = Prefix + "restarted-at"
)

// ChildKindsAnnotation lists the kinds of which an owner may have children by that install.
func ChildKindsAnnotation(install string) string { return Prefix + "child-kinds." + install }

// OwnChildKindsAnnotation is ChildKindsAnnotation for a Namespace that is an owner itself, where the other key is its project's.
func OwnChildKindsAnnotation(install string) string { return Prefix + "own-child-kinds." + install }

// RecordAnnotation holds what an install's touches or restarts last saw of an object's sources.
func RecordAnnotation(action, install string) string { return Prefix + action + recordInfix + install }

const recordInfix = "-record."

// IsStamp reports whether a touch or a restart, by any install, sets the key.
func IsStamp(key string) bool {
	name, ours := strings.CutPrefix(key, Prefix)
	return key == TriggeredByAnnotation || key == TriggeredAtAnnotation || key == RestartedAtAnnotation || ours && strings.Contains(name, recordInfix)
}

// DigestKeySecret names the Secret that holds an install's digest key.
func DigestKeySecret(install string) string { return install + "-digest-key" }
