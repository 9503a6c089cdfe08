package write

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"knockon.dev/knockon/internal/wellknown"
)

// leaveToOthers takes out of desired what Kubernetes' own controllers fill in,
// so that we neither own it nor put it back.
func leaveToOthers(desired *unstructured.Unstructured) {
	switch desired.GroupVersionKind().GroupKind().String() {
	case "ClusterRole.rbac.authorization.k8s.io":
		if desired.Object["aggregationRule"] != nil {
			delete(desired.Object, "rules")
		}
	case "Secret":
		if data, _ := desired.Object["data"].(map[string]any); desired.Object["type"] == "kubernetes.io/service-account-token" {
			maps.DeleteFunc(data, func(_ string, value any) bool { return value == "" })
		}
	// These two have no Go type in client-go, and one placeholder each that matters.
	case "APIService.apiregistration.k8s.io":
		dropIfBlank(desired, "spec", "caBundle")
	case "CustomResourceDefinition.apiextensions.k8s.io":
		dropIfBlank(desired, "spec", "conversion", "webhook", "clientConfig", "caBundle")
	}
	dropPlaceholders(desired)
}

func dropIfBlank(obj *unstructured.Unstructured, path ...string) {
	if value, _, _ := unstructured.NestedFieldNoCopy(obj.Object, path...); value == "" {
		unstructured.RemoveNestedField(obj.Object, path...)
	}
}

// dropPlaceholders removes the empty strings that the server would not store, such as a
// claim's volumeName. The kind's Go type tells them from those that mean something, such as
// its storageClassName. A custom resource keeps all of its own.
func dropPlaceholders(desired *unstructured.Unstructured) {
	if !hasBlankField(desired.Object) {
		return
	}
	typed, err := scheme.Scheme.New(desired.GroupVersionKind())
	if err != nil || runtime.DefaultUnstructuredConverter.FromUnstructured(desired.Object, typed) != nil {
		return // a custom kind, or an object that the server will reject with a better message
	}
	if stored, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed); err == nil {
		dropBlanks(desired.Object, stored)
	}
}

func hasBlankField(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, field := range value {
			if field == "" || hasBlankField(field) {
				return true
			}
		}
	case []any:
		return slices.ContainsFunc(value, hasBlankField)
	}
	return false
}

// dropBlanks removes the empty strings of desired for which stored has no key.
func dropBlanks(desired, stored any) {
	switch desired := desired.(type) {
	case map[string]any:
		storedMap, _ := stored.(map[string]any)
		for key, value := range desired {
			if storedValue, kept := storedMap[key]; kept {
				dropBlanks(value, storedValue)
			} else if value == "" {
				delete(desired, key)
			}
		}
	case []any:
		storedList, _ := stored.([]any)
		for i := range min(len(desired), len(storedList)) {
			dropBlanks(desired[i], storedList[i])
		}
	}
}

const pullSecrets = "imagePullSecrets"

// sharePullSecrets adds others' entries to a ServiceAccount's imagePullSecrets, and reports
// whether desired now holds that list. Server-side apply takes it whole, though controllers
// append to it, so an annotation records which entries are ours to remove.
func sharePullSecrets(manager string, live, desired *unstructured.Unstructured) bool {
	if desired.GetKind() != "ServiceAccount" || desired.GetAPIVersion() != "v1" {
		return false
	}
	ours, wellFormed := pullSecretsOf(desired)
	if !wellFormed {
		return false
	}
	var present, formerlyOurs []string
	var recorded bool
	if live != nil {
		present, _ = pullSecretsOf(live)
		var record string
		record, recorded = live.GetAnnotations()[wellknown.PullSecretsAnnotation]
		formerlyOurs = strings.Split(record, ",")
		if !recorded && below(leavesOf(appliedFieldsV1(manager, live)), fieldpath.FieldNameElement(pullSecrets)) != nil {
			// With no record, a list that we own is all ours, and needs none while it stays as it is.
			if slices.Equal(present, ours) {
				return true
			}
			formerlyOurs, recorded = present, true
		}
	}
	if len(ours) == 0 && !recorded {
		delete(desired.Object, pullSecrets)
		return false
	}

	list := []any{}
	for i, name := range slices.Concat(present, ours) {
		left := slices.Contains(formerlyOurs, name) && !slices.Contains(ours, name)
		if repeated := i >= len(present) && slices.Contains(present, name); !left && !repeated {
			list = append(list, map[string]any{"name": name})
		}
	}
	desired.Object[pullSecrets] = list
	ensureMap(ensureMap(desired.Object, "metadata"), "annotations")[wellknown.PullSecretsAnnotation] = strings.Join(ours, ",")
	return true
}

func pullSecretsOf(account *unstructured.Unstructured) (names []string, wellFormed bool) {
	items, isList := account.Object[pullSecrets].([]any)
	wellFormed = isList || account.Object[pullSecrets] == nil
	for _, item := range items {
		fields, isMap := item.(map[string]any)
		name, named := fields["name"].(string)
		if wellFormed = wellFormed && isMap && (named || len(fields) == 0); named {
			names = append(names, name)
		}
	}
	return names, wellFormed
}
