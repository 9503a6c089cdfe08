package restart

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"knockon.dev/knockon/controller/health"
	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/action/record"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/schema"
)

// nanoseconds is RFC 3339 with all nine digits, so that two restarts never look alike.
const nanoseconds = "2006-01-02T15:04:05.000000000Z07:00"

const reasonNotRestartable = "NotRestartable"

// templateDigestField is where a cached workload has the digest of its pod template, most of which is trimmed away.
const templateDigestField = "podTemplateDigest"

func workloadSpec(kind schema.KindRef) watch.Spec {
	return watch.Spec{
		Kind: kind, Namespaces: []string{}, Verbs: []string{"patch"}, RecordsEvents: true,
		Reads: watch.FixedFields([]schema.Path{schema.NewPath("spec", "template")}, nil),
	}
}

// trimWorkload keeps of the pod spec only what can name a source, and a digest of the whole template.
func trimWorkload(workload *unstructured.Unstructured) {
	if templateDigest(workload) == "" && replacesAllPods(workload) {
		// A change of this label alone rolls nothing.
		isHash := func(key string, _ any) bool { return key == "pod-template-hash" }
		workload.Object[templateDigestField] = record.Digest(nil, canonical(record.Without(podTemplate(workload), isHash, "metadata", "labels"), false))
	}
	keep := func(m map[string]any, keys ...string) {
		wanted := sets.New(keys...)
		maps.DeleteFunc(m, func(key string, _ any) bool { return !wanted.Has(key) })
	}
	pod := podSpec(workload)
	keep(pod, "volumes", "containers", "initContainers")
	for _, container := range containersOf(pod) {
		keep(container, "env", "envFrom")
		for _, variable := range itemsOf(container, "env") {
			keep(variable, "valueFrom")
		}
	}
}

// quantityFields hold a quantity, or a map of them.
var quantityFields = []string{"limits", "requests", "overhead", "sizeLimit", "divisor"}

// canonical spells alike what a workload's controller takes for equal, and so does not roll for: a zero
// value and none, 1Gi and 1024Mi. To take too much for equal costs a rollout; too little would lose a restart.
func canonical(value any, isQuantity bool) any {
	switch value := value.(type) {
	case map[string]any:
		fields := map[string]any{}
		for key, field := range value {
			if field = canonical(field, isQuantity || slices.Contains(quantityFields, key)); field != nil {
				fields[key] = field
			}
		}
		if len(fields) > 0 {
			return fields
		}
	case []any:
		var items []any
		for _, item := range value {
			items = append(items, canonical(item, false))
		}
		if items != nil {
			return items
		}
	default:
		if isQuantity {
			return amountOf(fmt.Sprint(value))
		} else if value != "" && value != false && value != int64(0) {
			return value
		}
	}
	return nil
}

// amountOf leaves exponents to strconv, as a huge one would keep ParseQuantity busy for good.
func amountOf(text string) string {
	amount, err := strconv.ParseFloat(text, 64)
	if errors.Is(err, strconv.ErrSyntax) {
		quantity, _ := resource.ParseQuantity(text) // zero if it is none
		amount = quantity.AsApproximateFloat64()
	}
	return strconv.FormatFloat(amount, 'g', 9, 64)
}

func templateDigest(workload *unstructured.Unstructured) string {
	text, _ := workload.Object[templateDigestField].(string)
	return text
}

// replacesAllPods is true of the kinds that are known to answer any change of the template
// with new pods. Another may update a container in place.
func replacesAllPods(workload *unstructured.Unstructured) bool {
	switch workload.GroupVersionKind().GroupKind().String() {
	case "Deployment.apps", "StatefulSet.apps", "DaemonSet.apps", "Rollout.argoproj.io":
		return true
	}
	return false
}

// hasNoOldPods reports whether all pods, ready or not, are of the current template.
// It is for the kinds of replacesAllPods.
func hasNoOldPods(workload *unstructured.Unstructured) bool {
	all, updated := "replicas", "updatedReplicas"
	if workload.GetKind() == "DaemonSet" {
		all, updated = "currentNumberScheduled", "updatedNumberScheduled"
	}
	count := func(field string) int64 {
		n, _, _ := unstructured.NestedInt64(workload.Object, "status", field)
		return n
	}
	observed, reported := health.ObservedGeneration(workload)
	return reported && observed == workload.GetGeneration() && count(all) == count(updated)
}

// rollsByItself is false for a workload whose pods a patch does not replace yet.
func rollsByItself(workload *unstructured.Unstructured) bool { return whyNotRolling(workload) == "" }

func whyNotRolling(workload *unstructured.Unstructured) string {
	if paused, _, _ := unstructured.NestedBool(workload.Object, "spec", "paused"); paused {
		return "the workload is paused, so its pods restart when it is resumed"
	}
	if health.OnDelete(workload) {
		return "the update strategy is OnDelete, so each pod restarts when it is deleted"
	}
	return ""
}

// requireTemplate fails for a workload that a patch would give half a pod template.
func requireTemplate(workload *unstructured.Unstructured) error {
	// An Argo Rollout with a workloadRef may have an empty template, and is invalid with any other.
	if ref := mapOf(mapOf(workload.Object, "spec"), "workloadRef"); ref != nil {
		return decide.Problemf(reasonNotRestartable,
			"It takes its pod template from %v %v (spec.workloadRef), so it cannot be restarted; have that object follow the sources instead", ref["kind"], ref["name"])
	}
	if podTemplate(workload) == nil {
		return decide.Problemf(reasonNotRestartable, "It has no spec.template, so it cannot be restarted")
	}
	return nil
}

// A reference names a ConfigMap or a Secret in the workload's namespace.
type reference struct {
	secret bool
	name   string
}

// usage is the keys that pods use of each source. A nil set is all of them.
type usage map[reference]sets.Set[string]

func usageOf(workload *unstructured.Unstructured) usage {
	u, pod := usage{}, podSpec(workload)
	for _, volume := range itemsOf(pod, "volumes") {
		u.note(false, mapOf(volume, "configMap"), "name")
		u.note(true, mapOf(volume, "secret"), "secretName")
		for _, projection := range itemsOf(mapOf(volume, "projected"), "sources") {
			u.note(false, mapOf(projection, "configMap"), "name")
			u.note(true, mapOf(projection, "secret"), "name")
		}
	}
	for _, container := range containersOf(pod) {
		for _, all := range itemsOf(container, "envFrom") {
			u.note(false, mapOf(all, "configMapRef"), "name")
			u.note(true, mapOf(all, "secretRef"), "name")
		}
		for _, variable := range itemsOf(container, "env") {
			u.note(false, mapOf(mapOf(variable, "valueFrom"), "configMapKeyRef"), "name")
			u.note(true, mapOf(mapOf(variable, "valueFrom"), "secretKeyRef"), "name")
		}
	}
	return u
}

// note adds one use, which picks keys by "key" or "items", or else takes all.
func (u usage) note(secret bool, use map[string]any, nameField string) {
	name, _ := use[nameField].(string)
	if name == "" {
		return
	}
	ref, picked := reference{secret: secret, name: name}, sets.New[string]()
	for _, picker := range append(itemsOf(use, "items"), use) {
		if key, ok := picker["key"].(string); ok {
			picked.Insert(key)
		}
	}
	if earlier, used := u[ref]; picked.Len() == 0 || used && earlier == nil {
		u[ref] = nil
	} else {
		u[ref] = picked.Union(earlier)
	}
}

// dataFields are the fields that hold the given keys, or all keys for nil.
func dataFields(keys sets.Set[string]) []schema.Path {
	if keys == nil {
		return []schema.Path{schema.NewPath("data"), schema.NewPath("binaryData")}
	}
	var fields []schema.Path
	for _, key := range sets.List(keys) {
		fields = append(fields, schema.NewPath("data", key), schema.NewPath("binaryData", key))
	}
	return fields
}

func podTemplate(workload *unstructured.Unstructured) map[string]any {
	return mapOf(mapOf(workload.Object, "spec"), "template")
}

func podSpec(workload *unstructured.Unstructured) map[string]any {
	return mapOf(podTemplate(workload), "spec")
}

func containersOf(pod map[string]any) []map[string]any {
	return append(itemsOf(pod, "containers"), itemsOf(pod, "initContainers")...)
}

func mapOf(parent map[string]any, key string) map[string]any {
	m, _ := parent[key].(map[string]any)
	return m
}

func itemsOf(parent map[string]any, key string) []map[string]any {
	list, _ := parent[key].([]any)
	var items []map[string]any
	for _, item := range list {
		if m, ok := item.(map[string]any); ok {
			items = append(items, m)
		}
	}
	return items
}
