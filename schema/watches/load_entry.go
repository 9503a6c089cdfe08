package watches

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"knockon.dev/knockon/schema"
	"knockon.dev/knockon/schema/internal/expr"
	"knockon.dev/knockon/schema/internal/yamldoc"
)

var (
	// choiceKeys choose objects, in an entry, a dependency and a restart target alike.
	choiceKeys = []string{"kind", "group", "version", "apiVersion", "name", "namespace", "selector"}
	entryKeys  = slices.Concat(choiceKeys, []string{"defaults", "vars", "dependsOn", "manageStatus", "reconcilePeriod"})

	// Keys of the Ansible operator's watches file, unless an action claims them.
	ignoredKeys = []string{
		"watchDependentResources", "watchAnnotationsChanges", "watchClusterScopedResources",
		"blacklist", "snakeCaseParameters", "markUnsafe", "maxRunnerArtifacts",
	}
	refusedKeys = []string{"role", "playbook", "finalizer"}
)

// entryLoader builds one Entry from its YAML.
type entryLoader struct {
	*Entry
	file  *File
	node  *yamldoc.Node
	keys  []Key
	env   *expr.Env // grows with each as
	reads []read    // of all expressions so far
}

func (f *File) loadEntry(n *yamldoc.Node, keys []Key) (*Entry, error) {
	l := entryLoader{
		Entry: &Entry{Origin: n.String(), Selector: labels.Everything()},
		file:  f, node: n, keys: keys, env: expr.NewEnv(metadataVar, specVar, selfVar, varsVar),
	}
	for _, step := range []func() error{l.loadKeys, l.loadChoice, l.loadSettings, l.loadPeriod, l.loadDependencies, l.loadActions} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	l.settleReads()
	return l.Entry, nil
}

func (l *entryLoader) loadKeys() error {
	known := slices.Clone(entryKeys)
	for _, key := range l.keys {
		known = append(known, key.Name)
	}
	for _, f := range l.node.Fields {
		if slices.Contains(known, f.Key) {
			continue
		}
		if slices.Contains(refusedKeys, f.Key) {
			return f.Errorf("%s is not supported, as Knockon runs no Ansible; use templates to make objects, or touch to re-run another operator", f.Key)
		}
		if slices.Contains(ignoredKeys, f.Key) {
			l.file.Notes = append(l.file.Notes, fmt.Sprintf("%s: %s has no effect in Knockon", f.Pos, f.Key))
		}
	}
	return checkKeys(l.node, "an entry", slices.Concat(known, ignoredKeys)...)
}

func (l *entryLoader) loadChoice() (err error) {
	if l.Kind, err = loadKind(l.node); err != nil {
		return err
	}
	if l.Name, err = checkedTextAt(l.node, "name", checkName); err != nil {
		return err
	}
	if l.Namespace, err = checkedTextAt(l.node, "namespace", checkNamespace); err != nil {
		return err
	}
	n := l.node.Get("selector")
	if n.IsNull() {
		return nil
	}
	selector, err := compileSelector(n, l.env)
	if err != nil {
		return err
	}
	if selector.hasExpression() {
		return n.Errorf("an entry's selector must be literal, not an expression")
	}
	l.Selector, err = evalSelector(selector, nil, &expr.Budget{})
	return err
}

func checkedTextAt(parent *yamldoc.Node, key string, check func(string) error) (string, error) {
	text, err := textAt(parent, key)
	if text != "" {
		if err := check(text); err != nil {
			return "", parent.Get(key).Errorf("%s %q: %w", key, text, err)
		}
	}
	return text, err
}

// loadKind reads kind, which may be a whole GVK, with the group, version or apiVersion beside it.
func loadKind(n *yamldoc.Node) (schema.KindRef, error) {
	var none schema.KindRef
	text := map[string]string{}
	for _, key := range []string{"kind", "group", "version", "apiVersion"} {
		var err error
		if text[key], err = textAt(n, key); err != nil {
			return none, err
		}
	}
	hasGroup, hasVersion, hasAPIVersion := n.Get("group") != nil, text["version"] != "", n.Get("apiVersion") != nil

	var kind schema.KindRef
	var err error
	switch {
	case text["kind"] == "":
		return none, n.Errorf("kind is missing")
	case hasAPIVersion && (hasGroup || hasVersion):
		err = errors.New("give apiVersion, or group and version, not both")
	case hasAPIVersion:
		kind, err = schema.KindOf(text["apiVersion"], text["kind"])
	default:
		kind, err = kindFromParts(text["kind"], text["group"], text["version"], hasGroup)
	}
	if err != nil {
		return none, n.Get("kind").Errorf("%w", err)
	}
	if builtin, ok := schema.Builtin(kind); ok && !builtin.Namespaced && n.Get("namespace") != nil {
		return none, n.Get("namespace").Errorf("%s is cluster-scoped and has no namespace", kind)
	}
	return kind, nil
}

func kindFromParts(name, group, version string, hasGroup bool) (schema.KindRef, error) {
	kind, err := schema.ParseKind(name)
	if err != nil || !hasGroup && version == "" {
		return kind, err
	}
	if strings.Contains(group+version, "/") {
		return kind, errors.New("group and version hold no slash; write group/version under apiVersion")
	}
	if !hasGroup {
		group = kind.Group
	}
	if version == "" {
		version = kind.Version
	}
	qualified := strings.ContainsAny(name, "./")
	if qualified {
		name = kind.Name
	}
	whole, err := schema.ParseKind(group + "/" + version + "/" + name)
	if err != nil {
		return kind, err
	}
	if qualified && (!kind.AnyGroup && kind.Group != whole.Group || kind.Version != "" && kind.Version != whole.Version) {
		return kind, fmt.Errorf("kind says %s, but group and version say %s", kind, whole)
	}
	whole.AnyGroup = kind.AnyGroup && !hasGroup
	return whole, nil
}

func (l *entryLoader) loadSettings() (err error) {
	if l.defaults, err = mapAt(l.node, "defaults"); err != nil {
		return err
	}
	if l.vars, err = mapAt(l.node, "vars"); err != nil {
		return err
	}
	l.ManageStatus, err = boolAt(l.node, "manageStatus", true)
	return err
}

func (l *entryLoader) loadPeriod() error {
	text, err := textAt(l.node, "reconcilePeriod")
	if text == "" {
		return err
	}
	if l.ReconcilePeriod, err = time.ParseDuration(text); err != nil || l.ReconcilePeriod < 0 {
		return l.node.Get("reconcilePeriod").Errorf("reconcilePeriod %q: want a duration such as 30s or 10m", text)
	}
	return nil
}

func (l *entryLoader) loadStatus() (err error) {
	n := l.node.Get("status")
	switch {
	case n.IsNull():
		return nil
	case n.Kind != yamldoc.Map:
		return n.Errorf("status must be a map, not %s", n.Describe())
	case !l.Renders:
		return n.Errorf("status needs templates; write templates: [] if there are no children")
	}
	for _, f := range n.Fields {
		if f.Key == "conditions" || f.Key == "observedGeneration" {
			return f.Errorf("status.%s is Knockon's own to write", f.Key)
		}
	}
	if l.status, err = (compiler{env: l.env}).compile(n); err != nil {
		return err
	}
	l.HasStatus = len(n.Fields) > 0
	return l.notePublic(l.status, "status")
}

func (l *entryLoader) loadTouch() error {
	n := l.node.Get("touch")
	if n == nil {
		return nil
	}
	switch on, isBool := asBool(n.Scalar); {
	case isBool && !on:
		return nil
	case !isBool && n.Kind != yamldoc.Map:
		return n.Errorf("touch must be true, false or {annotation: KEY}")
	case !isBool:
		if err := checkKeys(n, "touch", "annotation"); err != nil {
			return err
		}
	}
	if len(l.DependsOn) == 0 {
		return n.Errorf("touch needs dependsOn, which says what sets it off")
	}
	annotation, err := checkedTextAt(n, "annotation", func(key string) error {
		if len(validation.IsQualifiedName(strings.ToLower(key))) > 0 {
			return errors.New("not a valid annotation key; want one such as example.com/requested-at")
		}
		return nil
	})
	l.Touch = &Touch{Annotation: annotation}
	return err
}

func (l *entryLoader) loadRestart() error {
	for _, n := range listAt(l.node, "restart") {
		if err := checkKeys(n, "a restart target", choiceKeys...); err != nil {
			return err
		}
		target, err := l.loadReference(n)
		switch {
		case err != nil:
			return err
		case target.Kind.Group == "batch":
			return n.Errorf("a %s cannot be restarted: Knockon never starts or recreates Jobs", target.Kind.Name)
		case target.isEveryObject():
			return n.Errorf("a restart target needs a name or a selector")
		}
		l.Restart = append(l.Restart, target)
	}

	isSource := func(k schema.KindRef) bool { return k.IsConfigMap() || k.IsSecret() }
	hasSource := slices.ContainsFunc(l.DependsOn, func(d *Dependency) bool { return isSource(d.Kind) })
	switch {
	case len(l.Restart) == 0 || hasSource:
	case len(l.DependsOn) > 0:
		return l.node.Get("restart").Errorf("restart needs a ConfigMap or a Secret in dependsOn")
	case !isSource(l.Kind):
		return l.node.Get("restart").Errorf("restart needs an entry for a ConfigMap or a Secret, or one of those in dependsOn")
	}
	return nil
}
