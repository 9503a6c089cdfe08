package restart

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/internal/decide"
)

// Stakater Reloader's annotations. Those for one type of source take "configmap." or "secret." in front.
const (
	reloaderAuto   = "reloader.stakater.com/auto"
	reloaderReload = "reloader.stakater.com/reload"
	reloaderSearch = "reloader.stakater.com/search"
	reloaderMatch  = "reloader.stakater.com/match"
	reloaderIgnore = "reloader.stakater.com/ignore"
	// reloaderExclude follows "configmaps" or "secrets".
	reloaderExclude = ".exclude." + reloaderReload
)

// Those that get a Warning, and have no other effect.
const (
	reloaderPausePeriod = "deployment.reloader.stakater.com/pause-period"
	reloaderPausedAt    = "deployment.reloader.stakater.com/paused-at"
	reloaderStrategy    = "reloader.stakater.com/rollout-strategy"
	reloaderCSIReload   = "secretproviderclass." + reloaderReload
	reloaderCSIAuto     = "secretproviderclass." + reloaderAuto
)

// reloaderRequests reads Reloader's annotations, in Reloader's precedence. As
// there, any key of a source counts, used or not. autoByDefault is its --auto-reload-all.
func reloaderRequests(workload *unstructured.Unstructured, autoByDefault bool) (requests []request, invalid error) {
	own := workload.GetAnnotations()
	onTemplate, _, _ := unstructured.NestedStringMap(podTemplate(workload), "metadata", "annotations")
	for _, sourceType := range []string{"configmap", "secret"} {
		secret, typedAuto, typedReload := sourceType == "secret", sourceType+"."+reloaderAuto, sourceType+"."+reloaderReload
		annotations := own
		if !slices.ContainsFunc([]string{reloaderAuto, reloaderSearch, typedAuto, typedReload}, func(key string) bool { _, set := own[key]; return set }) {
			annotations = onTemplate
		}

		// Unlike the rest, Reloader never reads this from the pod template.
		excluded := commaList(own[sourceType+"s"+reloaderExclude])
		never := func(obj *unstructured.Unstructured) bool {
			return optsOut(obj) || obj.GetAnnotations()[reloaderIgnore] == "true" || slices.Contains(excluded, obj.GetName())
		}

		for _, item := range commaList(annotations[typedReload]) {
			req := request{reference: reference{secret: secret, name: item}, fields: dataFields(nil), ignores: never}
			if regexp.QuoteMeta(item) != item || !isSourceName(item) {
				var err error
				if req.pattern, err = regexp.Compile("^(?:" + item + ")$"); err != nil {
					invalid = decide.Problemf(reasonBadAnnotation, "annotation %s: %q is no regular expression", typedReload, item)
					continue
				}
			}
			requests = append(requests, req)
		}

		ignores := never
		byDefault := autoByDefault && annotations[reloaderAuto] == "" && annotations[typedAuto] == ""
		if !byDefault && !isTrue(annotations[reloaderAuto]) && !isTrue(annotations[typedAuto]) {
			if annotations[reloaderSearch] != "true" {
				continue
			}
			ignores = func(obj *unstructured.Unstructured) bool {
				return never(obj) || obj.GetAnnotations()[reloaderMatch] != "true"
			}
		}
		for ref := range usageOf(workload) {
			if ref.secret == secret {
				requests = append(requests, request{reference: ref, fields: dataFields(nil), ignores: ignores})
			}
		}
	}
	return requests, invalid
}

// unsupportedAnnotations names those of Reloader's annotations on a workload that have no effect here.
func unsupportedAnnotations(workload *unstructured.Unstructured) error {
	own := workload.GetAnnotations()
	onTemplate, _, _ := unstructured.NestedStringMap(podTemplate(workload), "metadata", "annotations")
	var notes []string
	note := func(applies bool, key, consequence string) {
		if applies {
			notes = append(notes, fmt.Sprintf("annotation %s is not supported: %s", key, consequence))
		}
	}
	const csi = "a SecretProviderClass is not followed; have it sync to a Secret, and follow that"
	note(own[reloaderPausePeriod] != "", reloaderPausePeriod, "restarts wait for --restart-delay only")
	note(own[reloaderPausedAt] != "" && !rollsByItself(workload), reloaderPausedAt, "if Reloader is gone, resume the Deployment with kubectl rollout resume")
	note(own[reloaderStrategy] == "restart", reloaderStrategy, "a restart changes the pod template, and so runs the Rollout's strategy")
	note(cmp.Or(own[reloaderCSIReload], onTemplate[reloaderCSIReload]) != "", reloaderCSIReload, csi)
	note(isTrue(cmp.Or(own[reloaderCSIAuto], onTemplate[reloaderCSIAuto])), reloaderCSIAuto, csi)
	for _, key := range []string{"configmaps" + reloaderExclude, "secrets" + reloaderExclude} {
		note(onTemplate[key] != "" && onTemplate[key] != own[key], key+" on the pod template", "as with Reloader, it counts on the workload only")
	}
	if len(notes) == 0 {
		return nil
	}
	return decide.Problemf("UnsupportedAnnotation", "%s", strings.Join(notes, ". Also, "))
}

func isTrue(text string) bool {
	value, _ := strconv.ParseBool(text)
	return value
}
