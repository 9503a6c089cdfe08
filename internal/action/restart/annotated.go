package restart

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/action/record"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/internal/wellknown"
	"knockon.dev/knockon/schema"
	"knockon.dev/knockon/schema/watches"
)

const reasonBadAnnotation = "InvalidAnnotation"

// optOutFields are the annotations of a source by which it can opt out.
var optOutFields = []schema.Path{
	schema.NewPath("metadata", "annotations", wellknown.IgnoreAnnotation),
	schema.NewPath("metadata", "annotations", reloaderIgnore),
	schema.NewPath("metadata", "annotations", reloaderMatch),
}

// A request is what a workload's annotation asks to follow: something in its own namespace.
type request struct {
	reference
	// pattern, if set, picks names in place of the reference's.
	pattern *regexp.Regexp
	fields  []schema.Path
	ignores func(*unstructured.Unstructured) bool
}

// annotatedSources finds the sources that workloads ask for themselves.
type annotatedSources struct {
	configMaps, secrets *watch.Watch
	// reloader is --reloader-annotations, and all is --restart-all.
	reloader, all bool
}

func (a Action) openAnnotatedSources(engine *controller.Engine) *annotatedSources {
	open := func(kind string) *watch.Watch {
		return engine.Watches.Open(watch.Spec{Kind: schema.MustParseKind(kind), Namespaces: engine.Namespaces, Content: watch.Digests})
	}
	return &annotatedSources{configMaps: open("ConfigMap"), secrets: open("Secret"), reloader: a.Reloader, all: a.All}
}

func (a *annotatedSources) gather(reader *decide.Reader, workload *unstructured.Unstructured, sources *record.Sources) {
	var requests []request
	autoByDefault := a.all && strings.TrimSpace(workload.GetAnnotations()[wellknown.RestartAnnotation]) == ""
	// Where Reloader's annotations count, the default is Reloader's, so that its opt-outs and exclusions hold.
	requests, sources.Invalid = ownRequests(workload, autoByDefault && !a.reloader)
	if a.reloader {
		more, invalid := reloaderRequests(workload, autoByDefault)
		requests, sources.Invalid = append(requests, more...), cmp.Or(sources.Invalid, invalid, unsupportedAnnotations(workload))
	}
	for _, req := range requests {
		sources.Add(a.read(reader, workload.GetNamespace(), req))
	}
}

// asksForUsed reports whether a workload asks to follow what its pods use, be that nothing.
func (a *annotatedSources) asksForUsed(workload *unstructured.Unstructured) bool {
	annotations := workload.GetAnnotations()
	set := func(key string) bool { return isTrue(annotations[key]) }
	return annotations[wellknown.RestartAnnotation] != "" ||
		a.reloader && slices.ContainsFunc([]string{reloaderAuto, "configmap." + reloaderAuto, "secret." + reloaderAuto, reloaderSearch}, set)
}

func (a *annotatedSources) read(reader *decide.Reader, namespace string, req request) ([]record.Source, error) {
	s := record.Source{Watch: a.configMaps, Namespace: namespace, Name: req.name, Fields: req.fields, Ignores: req.ignores}
	if req.secret {
		s.Watch = a.secrets
	}
	names := []string{req.name}
	if req.pattern != nil {
		// By metadata, so that only the objects that match are ever fetched.
		all, err := reader.List(s.Watch.Metadata(), namespace, nil, decide.Bookkeeping.Following(controller.Existence))
		if err != nil {
			return nil, err
		}
		s.Name, s.Set, names = "", "names "+req.pattern.String(), nil
		for _, obj := range all {
			if req.pattern.MatchString(obj.GetName()) {
				names = append(names, obj.GetName())
			}
		}
	}
	var err error
	if s.Objects, err = controller.Select(reader, s.Watch, watches.Selection{Namespace: namespace, Names: names}, decide.Source.Following(slices.Concat(req.fields, optOutFields)...)); err != nil {
		return nil, err
	}
	return []record.Source{s}, nil
}

// ownRequests reads our annotations. An invalid item spoils no other.
func ownRequests(workload *unstructured.Unstructured, autoByDefault bool) (requests []request, invalid error) {
	annotations := workload.GetAnnotations()
	switch mode := strings.TrimSpace(annotations[wellknown.RestartAnnotation]); {
	case mode == "" && !autoByDefault:
	case mode == "" || mode == "auto":
		for ref, keys := range usageOf(workload) {
			requests = append(requests, request{reference: ref, fields: dataFields(keys), ignores: optsOut})
		}
	default:
		invalid = decide.Problemf(reasonBadAnnotation, "annotation %s must be \"auto\", not %q", wellknown.RestartAnnotation, mode)
	}
	for _, item := range commaList(annotations[wellknown.RestartOnAnnotation]) {
		kindText, name, _ := strings.Cut(item, "/")
		kind, err := schema.ParseKind(kindText)
		if err != nil || !kind.IsSecret() && !kind.IsConfigMap() || !isSourceName(name) {
			invalid = decide.Problemf(reasonBadAnnotation, "annotation %s: %q must be configmap/NAME or secret/NAME, in the workload's own namespace", wellknown.RestartOnAnnotation, item)
			continue
		}
		requests = append(requests, request{reference: reference{secret: kind.IsSecret(), name: name}, fields: dataFields(nil), ignores: optsOut})
	}
	return requests, invalid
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
