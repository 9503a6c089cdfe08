// Package project provisions a namespace, its limits and its access from a
// ProjectDefinition, and reports on each ProjectQuota how far an edit has got.
package project

import (
	"path"
	"slices"

	"knockon.dev/knockon/schema"
	"knockon.dev/knockon/schema/watches"
)

// Our own kinds, which Options may replace with somebody else's.
var (
	DefinitionKind = schema.KindRef{Group: "knockon.dev", Name: "ProjectDefinition"}
	QuotaKind      = schema.KindRef{Group: "knockon.dev", Name: "ProjectQuota"}
)

// GroupKind is OpenShift's Group.
var GroupKind = schema.KindRef{Group: "user.openshift.io", Version: "v1", Name: "Group"}

// Reasons of a definition's Ready condition, beside those of packages controller and template.
const (
	reasonProvisioned          = "Provisioned"
	reasonInvalidSpec          = "InvalidSpec"
	reasonQuotaNotFound        = "QuotaNotFound"
	reasonQuotaPending         = "QuotaPending"
	reasonRoleNotFound         = "RoleNotFound"
	reasonKindNotWatched       = "KindNotWatched"
	reasonNamespaceConflict    = "NamespaceConflict"
	reasonNamespaceTerminating = "NamespaceTerminating"
	reasonGroupConflict        = "GroupConflict"
	reasonSuspended            = "Suspended"
)

// Reasons of a quota's Ready condition, beside reasonInvalidSpec and reasonQuotaPending.
const (
	reasonUpToDate     = "UpToDate"
	reasonUpdating     = "Updating"
	reasonUpdateFailed = "UpdateFailed"
)

// limitsName is the name of a project's ResourceQuota and of its LimitRange.
const limitsName = "default"

// Levels are the levels of access, in the order in which they are written.
var Levels = []string{"admin", "member", "reader"}

// GroupMode says whether users are bound through OpenShift Groups.
type GroupMode string

const (
	// GroupsAuto uses Groups where the cluster serves them.
	GroupsAuto GroupMode = "auto"
	// GroupsOpenShift waits for Groups to be served.
	GroupsOpenShift GroupMode = "openshift"
	// GroupsNone binds users directly.
	GroupsNone GroupMode = "none"
)

// Options configure the project controller. The definition kind is the engine's.
type Options struct {
	Quota  schema.KindRef
	Layout *Layout
	Groups GroupMode
	// Roles gives the ClusterRole for each of Levels.
	Roles map[string]string
	// AdoptLabels and DropFinalizers are a predecessor's.
	AdoptLabels, DropFinalizers []string
	// Protected holds patterns, as for path.Match, of namespaces that are never a project.
	Protected []string
	// Watched are the kinds that spec.dependsOn may name.
	Watched []schema.KindRef
	// Templates are the watches-file entries for the definition kind.
	Templates []*watches.Entry
}

// Protects reports whether namespace may never be a project.
func (o Options) Protects(namespace string) bool {
	return slices.ContainsFunc(o.Protected, func(pattern string) bool {
		matched, _ := path.Match(pattern, namespace) // patterns are checked with the flags
		return matched
	})
}
