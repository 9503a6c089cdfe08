package faults

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

const (
	projectLabel = "knockon.dev/project"
	quotaLabel   = "knockon.dev/quota"
	ourGroup     = "faults.example.com"
	// auditor is a level whose users are listed in an annotation, and bound by a template.
	auditor = "auditor"
	onCall  = "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: platform, name: on-call}, data: {group: on-call}}"
)

var (
	levels = []string{"admin", "member", "reader"}
	roles  = map[string]string{"admin": "admin", "member": "edit", "reader": "view", auditor: "system:aggregate-to-view"}
)

// The model is what has been asked of the cluster.
type model struct {
	quotas    []*quota
	projects  []*project
	sites     []*site
	sources   []*source
	followers []*follower
	// theme is copied into the pages of sites, and bundle into projects.
	theme, bundle *source

	// No random edit touches these, so that a fault can tell what must happen to them.
	lagging, audited, contested *project
	prodded, contestedSite      *site
	pinnedQuotas                []*quota

	// leaving has the project of each user who has been taken off its lists. At a checkpoint
	// at which they have no access they move to gone, and must never be written again.
	leaving map[string]*project
	gone    map[string]bool
	// checked is the witness's mark at the last checkpoint.
	checked int
	serial  int
}

func newModel() *model {
	settings, login := &source{kind: "ConfigMap", key: "shop/settings"}, &source{kind: "Secret", key: "shop/login"}
	pull := &source{kind: "Secret", key: "platform/pull-secret"}
	orders, stock := &source{kind: "Database", key: "shop/orders"}, &source{kind: "Database", key: "shop/stock"}
	m := &model{
		quotas: []*quota{{name: "small"}, {name: "medium"}, {name: "large"}},
		sites:  []*site{{name: "blog", always: []string{"home"}}, {name: "wiki"}, {name: "docs"}},
		theme:  &source{kind: "ConfigMap", key: "shop/theme"},
		bundle: &source{kind: "ConfigMap", key: "platform/ca-bundle"},
		followers: []*follower{
			{id: "Deployment shop/web", whole: []*source{settings}},
			{id: "Deployment shop/api", whole: []*source{pull}, usedField: []*source{login}},
			{id: "Deployment shop/worker", whole: []*source{pull}},
			{id: "StatefulSet shop/store", whole: []*source{login}},
			{id: "DaemonSet shop/agent", usedField: []*source{settings}},
			{id: "Backup shop/orders-daily", usedField: []*source{orders}},
			{id: "Backup shop/orders-weekly", usedField: []*source{orders}},
			{id: "Backup shop/stock-daily", usedField: []*source{stock}},
		},
		prodded:       &site{name: "prodded"},
		contestedSite: &site{name: "contested", always: []string{"home"}},
		leaving:       map[string]*project{},
		gone:          map[string]bool{},
	}
	m.sources = []*source{settings, login, pull, orders, stock, m.theme, m.bundle}
	return m
}

func (m *model) allSites() []*site {
	return slices.Concat(m.sites, []*site{m.prodded, m.contestedSite})
}

// fresh returns a name or value that has never been used, so no edit undoes an earlier one.
func (m *model) fresh(prefix string) string {
	m.serial++
	return fmt.Sprintf("%s-%d", prefix, m.serial)
}

// A quantity has two spellings: as a user writes it, and as the server stores it.
type quantity struct{ written, stored string }

var (
	cpus     = []quantity{{"1000m", "1"}, {"0.5", "500m"}, {"2", "2"}, {"2500m", "2500m"}}
	memories = []quantity{{"1.5Gi", "1536Mi"}, {"1024Mi", "1Gi"}, {"4Gi", "4Gi"}}
)

type quantities map[string]quantity

func (qs quantities) written() map[string]string {
	written := map[string]string{}
	for name, q := range qs {
		written[name] = q.written
	}
	return written
}

type quota struct {
	name    string
	deleted bool
	hard    quantities
	scopes  []string
	// defaultCPU makes a LimitRange, if it is set.
	defaultCPU quantity
}

func (q *quota) manifest() string {
	limitRange := ""
	if q.defaultCPU != (quantity{}) {
		limitRange = fmt.Sprintf(", limitRange: {limits: [{type: Container, default: {cpu: %q}}]}", q.defaultCPU.written)
	}
	return fmt.Sprintf("{apiVersion: knockon.dev/v1beta1, kind: ProjectQuota, metadata: {name: %s}, spec: {resourceQuota: {hard: %s, scopes: %s}%s}}",
		q.name, asJSON(q.hard.written()), asList(q.scopes), limitRange)
}

type project struct {
	name      string
	quota     *quota
	overrides quantities
	users     map[string][]string // by level
	labels    map[string]string
	policy    string
	suspended bool
	// pinned keeps it from random edits.
	pinned bool
	// deleted says that the definition is. With the policy Delete, the namespace goes too.
	deleted bool

	// theirLabel is a label that somebody else has put on the namespace.
	theirLabel   string
	namespaceUID types.UID
	steady
}

// steady is what held at the last checkpoint, and has not been disturbed since.
type steady struct {
	// hasLimits says that the ResourceQuota exists and need not be replaced, so it must outlive its quota and its definition.
	hasLimits bool
	// settledPolicy is the policy of a project that was Ready, or whose definition was gone.
	settledPolicy string
	// leftAlone says that it is suspended.
	leftAlone bool
	// admitted is not nil while its quota is missing, and has those who had access by then.
	admitted map[string]bool
}

func (p *project) provisioned() bool { return !p.deleted && !p.suspended && !p.quota.deleted }
func (p *project) destroyed() bool   { return p.deleted && p.policy == "Delete" }

func (p *project) manifest() string {
	var overrides, labels, annotations string
	if auditors := p.users[auditor]; len(auditors) > 0 {
		annotations = fmt.Sprintf(", annotations: {auditors: %q}", strings.Join(auditors, ","))
	}
	if len(p.labels) > 0 {
		labels = ", namespaceLabels: " + asJSON(p.labels)
	}
	if len(p.overrides) > 0 {
		overrides = ", overrides: " + asJSON(p.overrides.written())
	}
	return fmt.Sprintf("{apiVersion: knockon.dev/v1beta1, kind: ProjectDefinition, metadata: {name: %s%s}, spec: {"+
		"admins: %s, members: %s, readers: %s%s, quota: {quotaName: %s%s}, deletionPolicy: %s, suspend: %t}}",
		p.name, annotations, asList(p.users["admin"]), asList(p.users["member"]), asList(p.users["reader"]),
		labels, p.quota.name, overrides, p.policy, p.suspended)
}

// A site has a ConfigMap for each page.
type site struct {
	name         string
	always, more []string
}

func (s *site) pages() []string { return slices.Concat(s.always, s.more) }

func (s *site) manifest() string {
	return fmt.Sprintf("{apiVersion: %s/v1, kind: Site, metadata: {namespace: shop, name: %s}, spec: {pages: %s}}", ourGroup, s.name, asList(s.pages()))
}

// A source has a field that all its dependents use, one that only some do, and a label that none does.
type source struct {
	kind, key          string
	used, spare, label string
	deleted            bool
}

func (s *source) manifest() string {
	apiVersion, section, encode := "v1", "data", func(text string) string { return text }
	switch s.kind {
	case "Secret":
		encode = func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	case "Database":
		apiVersion, section = ourGroup+"/v1", "spec"
	}
	namespace, name, _ := strings.Cut(s.key, "/")
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {namespace: %s, name: %s, labels: {edit: %q}}, %s: {used: %q, spare: %q}}",
		apiVersion, s.kind, namespace, name, s.label, section, encode(s.used), encode(s.spare))
}

func asList(items []string) string { return "[" + strings.Join(items, ", ") + "]" }

func asJSON(value any) string {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(encoded)
}
