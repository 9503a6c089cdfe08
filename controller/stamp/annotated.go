package stamp

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/internal/wellknown"
	"knockon.dev/knockon/mapping"
	"knockon.dev/knockon/schema"
	"knockon.dev/knockon/schema/watches"
)

const reasonBadAnnotation = "InvalidAnnotation"

// optOutFields are the annotations of a source that can mute it.
var optOutFields = []schema.Path{
	schema.NewPath("metadata", "annotations", wellknown.IgnoreAnnotation),
	schema.NewPath("metadata", "annotations", reloaderIgnore),
	schema.NewPath("metadata", "annotations", reloaderMatch),
}

// A wish is a workload's request, by annotation, to follow something in its own namespace.
type wish struct {
	reference
	// pattern, if set, picks names in place of the reference's.
	pattern *regexp.Regexp
	fields  []schema.Path
	mutes   func(*unstructured.Unstructured) bool
}

// annotatedSources finds the sources that workloads ask for themselves.
type annotatedSources struct {
	configMaps, secrets *watch.Watch
	// reloader is --reloader-annotations, and all is --restart-all.
	reloader, all bool
}

func openAnnotatedSources(engine *controller.Engine, options Options) *annotatedSources {
	open := func(kind string) *watch.Watch {
		return engine.Watches.Open(watch.Spec{Kind: schema.MustParseKind(kind), Namespaces: engine.Namespaces, Content: watch.Digests})
	}
	return &annotatedSources{configMaps: open("ConfigMap"), secrets: open("Secret"), reloader: options.Reloader, all: options.RestartAll}
}

func (a *annotatedSources) gather(ctx context.Context, reader *mapping.Reader, workload *unstructured.Unstructured, g *gathering) {
	var wishes []wish
	autoByDefault := a.all && strings.TrimSpace(workload.GetAnnotations()[wellknown.RestartAnnotation]) == ""
	// Where Reloader's annotations count, the default is Reloader's, so that its opt-outs and exclusions hold.
	wishes, g.mistake = ownWishes(workload, autoByDefault && !a.reloader)
	if a.reloader {
		more, mistake := reloaderWishes(workload, autoByDefault)
		wishes, g.mistake = append(wishes, more...), cmp.Or(g.mistake, mistake, unsupportedAnnotations(workload))
	}
	for _, w := range wishes {
		g.add(a.read(ctx, reader, workload.GetNamespace(), w))
	}
}

// asksForUsed reports whether a workload asks to follow what its pods use, be that nothing.
func (a *annotatedSources) asksForUsed(workload *unstructured.Unstructured) bool {
	annotations := workload.GetAnnotations()
	set := func(key string) bool { return isTrue(annotations[key]) }
	return annotations[wellknown.RestartAnnotation] != "" ||
		a.reloader && slices.ContainsFunc([]string{reloaderAuto, "configmap." + reloaderAuto, "secret." + reloaderAuto, reloaderSearch}, set)
}

func (a *annotatedSources) read(ctx context.Context, reader *mapping.Reader, namespace string, w wish) ([]source, error) {
	s := source{watch: a.configMaps, namespace: namespace, name: w.name, fields: w.fields, mutes: w.mutes}
	if w.secret {
		s.watch = a.secrets
	}
	names := []string{w.name}
	if w.pattern != nil {
		// By metadata, so that only the objects that match are ever fetched.
		all, err := reader.List(ctx, s.watch.Metadata(), namespace, nil, controller.Existence)
		if err != nil {
			return nil, err
		}
		s.name, s.choice, names = "", "names "+w.pattern.String(), nil
		for _, obj := range all {
			if w.pattern.MatchString(obj.GetName()) {
				names = append(names, obj.GetName())
			}
		}
	}
	var err error
	if s.objects, err = controller.ReadSelection(ctx, reader, s.watch, watches.Selection{Namespace: namespace, Names: names}, slices.Concat(w.fields, optOutFields)); err != nil {
		return nil, err
	}
	return []source{s}, nil
}

// ownWishes reads our annotations. A mistake in one item spoils no other.
func ownWishes(workload *unstructured.Unstructured, autoByDefault bool) (wishes []wish, mistake error) {
	annotations := workload.GetAnnotations()
	switch mode := strings.TrimSpace(annotations[wellknown.RestartAnnotation]); {
	case mode == "" && !autoByDefault:
	case mode == "" || mode == "auto":
		for ref, keys := range usageOf(workload) {
			wishes = append(wishes, wish{reference: ref, fields: dataFields(keys), mutes: optsOut})
		}
	default:
		mistake = decide.Problemf(reasonBadAnnotation, "annotation %s must be \"auto\", not %q", wellknown.RestartAnnotation, mode)
	}
	for _, item := range commaList(annotations[wellknown.RestartOnAnnotation]) {
		kindText, name, _ := strings.Cut(item, "/")
		kind, err := schema.ParseKind(kindText)
		if err != nil || !kind.IsSecret() && !kind.IsConfigMap() || !isSourceName(name) {
			mistake = decide.Problemf(reasonBadAnnotation, "annotation %s: %q must be configmap/NAME or secret/NAME, in the workload's own namespace", wellknown.RestartOnAnnotation, item)
			continue
		}
		wishes = append(wishes, wish{reference: reference{secret: kind.IsSecret(), name: name}, fields: dataFields(nil), mutes: optsOut})
	}
	return wishes, mistake
}

func isSourceName(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }

func commaList(text string) []string {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
