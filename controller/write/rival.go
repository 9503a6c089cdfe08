package write

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/cache"

	"knockon.dev/knockon/controller/watch"
)

// A fieldPath leads to a field in the notation of managedFields; see [fieldSet].
type fieldPath []string

func (p fieldPath) String() string {
	var text strings.Builder
	for _, step := range p {
		if name, isField := strings.CutPrefix(step, "f:"); isField {
			text.WriteString("." + name)
		} else {
			text.WriteString("[" + step[len("k:"):] + "]")
		}
	}
	return strings.TrimPrefix(text.String(), ".")
}

// pathsIn returns the fields that a merge patch sets or removes, in order.
func pathsIn(patch map[string]any) []fieldPath {
	var paths []fieldPath
	for _, key := range slices.Sorted(maps.Keys(patch)) {
		inner, _ := patch[key].(map[string]any)
		if len(inner) == 0 {
			paths = append(paths, fieldPath{"f:" + key})
		}
		for _, rest := range pathsIn(inner) {
			paths = append(paths, append(fieldPath{"f:" + key}, rest...))
		}
	}
	return paths
}

// describeRival says who keeps changing a field of live. The caches hold nobody
// else's managedFields, so this takes a request. A sensitive object's keys are left out.
func (c *Client) describeRival(ctx context.Context, w *watch.Watch, live *unstructured.Unstructured, field fieldPath, sensitive bool) string {
	who := "another writer, whom only the audit log names,"
	if whole, err := w.LiveMetadata(ctx, live.GetNamespace(), live.GetName()); err == nil && whole != nil {
		if manager := lastManagerOf(whole, field); manager != "" {
			who = fmt.Sprintf("field manager %q", manager)
		}
	}
	switch {
	case len(field) == 0:
		return fmt.Sprintf("%s keeps creating %s", who, nameOf(live))
	case sensitive:
		field = field[:1]
	}
	return fmt.Sprintf("%s keeps changing %s of %s", who, field, nameOf(live))
}

// lastManagerOf returns the latest writer among the owners of a field, or "". A field that was removed has none.
func lastManagerOf(obj *unstructured.Unstructured, field fieldPath) string {
	var manager, latest string
	for _, entry := range managedFields(obj) {
		at, _ := entry["time"].(string) // RFC 3339 in UTC, so it sorts as text
		if fields, _ := entry["fieldsV1"].(fieldSet); owns(fields, field) && at >= latest && (len(field) > 0 || entry["subresource"] == nil) {
			manager, _ = entry["manager"].(string)
			latest = at
		}
	}
	return manager
}

// owns reports whether fields has the one at path, a part of it, or an atomic map around it.
func owns(fields fieldSet, path fieldPath) bool {
	for _, step := range path {
		inner, found := fields[step].(fieldSet)
		if !found || len(inner) == 0 {
			return found
		}
		fields = inner
	}
	return true
}

func nameOf(obj *unstructured.Unstructured) string {
	return obj.GetKind() + " " + cache.MetaObjectToName(obj).String()
}
