package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/project"
	"knockon.dev/knockon/internal/action"
	"knockon.dev/knockon/internal/action/record"
	"knockon.dev/knockon/internal/action/restart"
	"knockon.dev/knockon/internal/wellknown"
	"knockon.dev/knockon/schema"
	"knockon.dev/knockon/schema/watches"
)

// maxName leaves room for the install's name in the keys of its annotations and labels.
const maxName = 40

// config is the flags and the watches file, checked.
type config struct {
	flags *flags
	log   logr.Logger

	engine controller.Options
	// projects says whether the project controller runs.
	projects bool
	project  project.Options

	actions   []action.Action
	restart   restart.Action
	digestKey record.DigestKey
	// entries are those of the watches file and of --trigger.
	entries []*watches.Entry
	// file is nil without --config. Templates are its entries that no project renders.
	file      *watches.File
	templates []*watches.Entry

	plurals                   map[schema.KindRef]string
	clusterScoped, pruneKinds []schema.KindRef
}

// checker collects every mistake, so that one run shows them all.
type checker struct{ errs []error }

func (c *checker) fail(flag, format string, args ...any) {
	c.errs = append(c.errs, fmt.Errorf("--%s: %s", flag, fmt.Sprintf(format, args...)))
}

func (c *checker) require(ok bool, flag, format string, args ...any) {
	if !ok {
		c.fail(flag, format, args...)
	}
}

// validate fails with the first of the complaints that one of apimachinery's checks has of a value.
func (c *checker) validate(flag string, check func(string) []string, values ...string) {
	for _, value := range values {
		if complaints := check(value); len(complaints) > 0 {
			c.fail(flag, "%q: %s", value, complaints[0])
		}
	}
}

func (c *checker) kinds(flag string, texts ...string) []schema.KindRef {
	kinds := make([]schema.KindRef, len(texts))
	for i, text := range texts {
		var err error
		if kinds[i], err = schema.ParseKind(text); err != nil {
			c.fail(flag, "%v", err)
		}
	}
	return kinds
}

func (f *flags) check(stderr io.Writer) (*config, error) {
	c, check := &config{flags: f}, &checker{}
	c.log = newLogger(check, stderr, f.logLevel, f.logFormat)
	c.checkInstall(check)
	c.checkProjects(check)
	c.checkRestarts(check)
	c.actions = c.allActions()
	c.checkEntries(check)
	return c, errors.Join(check.errs...)
}

func (c *config) checkInstall(check *checker) {
	f := c.flags
	check.validate("name", validation.IsDNS1123Label, f.name)
	check.require(len(f.name) <= maxName, "name", "may have at most %d characters", maxName)
	check.validate("state-namespace", validation.IsDNS1123Label, f.stateNamespace)
	check.require(f.workers > 0, "workers", "must be at least 1")
	check.require(f.qps >= 0, "kube-api-qps", "must not be negative")
	for flag, address := range map[string]string{"metrics-bind-address": f.metricsAddress, "health-probe-bind-address": f.probeAddress} {
		_, port, err := net.SplitHostPort(address)
		if err == nil {
			_, err = net.LookupPort("tcp", port)
		}
		check.require(address == "0" || err == nil, flag, "%q: want HOST:PORT, :PORT or 0", address)
	}

	namespaces := f.namespaces
	if !f.set.Changed("namespaces") {
		namespaces = strings.Split(os.Getenv("WATCH_NAMESPACE"), ",")
	}
	c.engine = controller.Options{Name: f.name, Definition: check.kinds("definition-gvk", f.definitionKind)[0]}
	if confined := trimmed(namespaces); len(confined) > 0 {
		check.validate("namespaces", validation.IsDNS1123Label, confined...)
		c.engine.Namespaces = confined
	}

	c.pruneKinds, c.plurals = check.kinds("prune-kind", f.pruneKinds...), map[schema.KindRef]string{}
	for _, text := range f.plurals {
		kind, plural, _ := strings.Cut(text, "=")
		plural, clusterScoped := strings.CutSuffix(plural, ",cluster")
		check.require(len(validation.IsDNS1035Label(plural)) == 0, "plural", "%q: want GVK=PLURAL[,cluster], with the plural in lower case", text)
		ref := check.kinds("plural", kind)[0]
		if c.plurals[ref] = plural; clusterScoped {
			c.clusterScoped = append(c.clusterScoped, ref)
		}
	}
}

func (c *config) checkProjects(check *checker) {
	f := c.flags
	c.projects = f.projects && (c.engine.Namespaces == nil || f.set.Changed("projects"))
	c.project = project.Options{
		Quota:       check.kinds("quota-gvk", f.quotaKind)[0],
		Groups:      project.GroupMode(f.groups),
		Roles:       map[string]string{"admin": "admin", "member": "edit", "reader": "view"},
		AdoptLabels: f.adoptLabels, DropFinalizers: f.dropFinalizers,
		Protected: append(trimmed(f.protected), f.stateNamespace),
		Watched:   check.kinds("watch", f.watched...),
	}
	var err error
	if c.project.Layout, err = project.ParseLayout(f.fields); err != nil {
		check.fail("field", "%v", err)
	}
	for flag, kind := range map[string]schema.KindRef{"definition-gvk": c.engine.Definition, "quota-gvk": c.project.Quota} {
		_, builtin := schema.Builtin(kind)
		check.require(!builtin, flag, "%s is built into Kubernetes; name a custom kind", kind)
	}
	check.require(c.project.Quota.Name == "" || !c.project.Quota.SameKind(c.engine.Definition), "quota-gvk", "must differ from --definition-gvk")
	check.require(slices.Contains([]project.GroupMode{project.GroupsAuto, project.GroupsOpenShift, project.GroupsNone}, c.project.Groups),
		"groups", "%q: want auto, openshift or none", f.groups)
	for _, text := range f.roles {
		level, role, _ := strings.Cut(text, "=")
		check.require(slices.Contains(project.Levels, level) && role != "" && !strings.ContainsAny(role, "/%,= "),
			"role", "%q: want LEVEL=CLUSTERROLE, where LEVEL is %s", text, strings.Join(project.Levels, ", "))
		c.project.Roles[level] = role
	}
	check.validate("adopt-label", validation.IsQualifiedName, f.adoptLabels...)
	check.validate("drop-finalizer", validation.IsQualifiedName, f.dropFinalizers...)
	for _, finalizer := range f.dropFinalizers {
		check.require(!strings.HasPrefix(finalizer, wellknown.Prefix) && finalizer != "orphan" && finalizer != "foregroundDeletion",
			"drop-finalizer", "%q is no predecessor's", finalizer)
	}
	for _, pattern := range c.project.Protected {
		_, err := path.Match(pattern, "")
		check.require(err == nil, "protected-namespaces", "%q: %v", pattern, err)
	}
}

func (c *config) checkRestarts(check *checker) {
	f := c.flags
	c.digestKey.Namespace = f.stateNamespace
	c.restart = restart.Action{
		Annotations: f.restarts, Reloader: f.reloader, All: f.restartAll, Limit: f.restartLimit, Key: &c.digestKey,
		Workloads: check.kinds("workload", append([]string{"Deployment", "StatefulSet", "DaemonSet"}, f.workloads...)...),
		Delay:     f.restartDelay, Timeout: f.restartTimeout, MaxRollouts: f.maxRestarts,
	}
	for _, kind := range c.restart.Workloads {
		check.require(kind.Group != "batch", "workload", "%s: Jobs and CronJobs are never restarted", kind)
	}
	check.require(f.restartDelay >= 0, "restart-delay", "must not be negative")
	check.require(f.restartTimeout > 0, "restart-timeout", "must be more than 0")
	check.require(f.maxRestarts >= 0, "max-concurrent-restarts", "must not be negative")
}

func (c *config) checkEntries(check *checker) {
	if path := c.flags.configPath; path != "" {
		var err error
		if c.file, err = action.Load(path, c.actions); err != nil {
			check.errs = append(check.errs, err)
			return
		}
		for _, note := range c.file.Notes {
			c.log.Info(note)
		}
		c.entries = slices.Clone(c.file.Entries)
	}
	for _, text := range c.flags.triggers {
		entry, err := watches.ParseTrigger(text)
		if err != nil {
			check.errs = append(check.errs, err)
			continue
		}
		c.entries = append(c.entries, entry)
	}

	for _, entry := range c.entries {
		switch {
		case !entry.Renders:
		case !entry.Kind.SameKind(c.engine.Definition):
			c.templates = append(c.templates, entry)
		case c.projects:
			c.project.Templates = append(c.project.Templates, entry)
		default:
			check.errs = append(check.errs, fmt.Errorf("%s: templates for %s are rendered by the project controller; turn it on with --projects", entry.Origin, entry.Kind))
		}
		for _, target := range entry.Restart {
			if namespace := cmp.Or(target.FixedNamespace, entry.Namespace); namespace != "" && c.engine.Namespaces != nil && !slices.Contains(c.engine.Namespaces, namespace) {
				c.log.Info(fmt.Sprintf("%s: namespace %s is not among --namespaces, so nothing there is restarted", target.Origin, namespace))
			}
		}
	}
}

// trimmed returns the items of a comma list sorted, without spaces, blanks or repeats.
func trimmed(items []string) []string {
	set := sets.New[string]()
	for _, item := range items {
		set.Insert(strings.TrimSpace(item))
	}
	return sets.List(set.Delete(""))
}
