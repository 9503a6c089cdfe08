package stamp

import (
	"regexp"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller"
)

// Stakater Reloader's annotations. Those for one type of source take "configmap." or "secret." in front.
const (
	reloaderAuto   = "reloader.stakater.com/auto"
	reloaderReload = "reloader.stakater.com/reload"
	reloaderSearch = "reloader.stakater.com/search"
	reloaderMatch  = "reloader.stakater.com/match"
	reloaderIgnore = "reloader.stakater.com/ignore"
)

// reloaderWishes reads Reloader's annotations, in Reloader's precedence. As
// there, any key of a source counts, used or not.
func reloaderWishes(workload *unstructured.Unstructured) (wishes []wish, mistake error) {
	own := workload.GetAnnotations()
	onTemplate, _, _ := unstructured.NestedStringMap(podTemplate(workload), "metadata", "annotations")
	for _, sourceType := range []string{"configmap", "secret"} {
		secret, typedAuto, typedReload := sourceType == "secret", sourceType+"."+reloaderAuto, sourceType+"."+reloaderReload
		annotations := own
		if !slices.ContainsFunc([]string{reloaderAuto, reloaderSearch, typedAuto, typedReload}, func(key string) bool { _, set := own[key]; return set }) {
			annotations = onTemplate
		}

		excludeKey := sourceType + "s.exclude." + reloaderReload
		excluded := commaList(own[excludeKey] + "," + annotations[excludeKey])
		never := func(obj *unstructured.Unstructured) bool {
			return optsOut(obj) || obj.GetAnnotations()[reloaderIgnore] == "true" || slices.Contains(excluded, obj.GetName())
		}

		for _, item := range commaList(annotations[typedReload]) {
			w := wish{reference: reference{secret: secret, name: item}, fields: dataFields(nil), mutes: never}
			if regexp.QuoteMeta(item) != item || !isSourceName(item) {
				var err error
				if w.pattern, err = regexp.Compile("^(?:" + item + ")$"); err != nil {
					mistake = controller.Problemf(reasonBadAnnotation, "annotation %s: %q is no regular expression", typedReload, item)
					continue
				}
			}
			wishes = append(wishes, w)
		}

		mutes := never
		if !isTrue(annotations[reloaderAuto]) && !isTrue(annotations[typedAuto]) {
			if annotations[reloaderSearch] != "true" {
				continue
			}
			mutes = func(obj *unstructured.Unstructured) bool {
				return never(obj) || obj.GetAnnotations()[reloaderMatch] != "true"
			}
		}
		for ref := range usageOf(workload) {
			if ref.secret == secret {
				wishes = append(wishes, wish{reference: ref, fields: dataFields(nil), mutes: mutes})
			}
		}
	}
	return wishes, mistake
}

func isTrue(text string) bool {
	value, _ := strconv.ParseBool(text)
	return value
}
