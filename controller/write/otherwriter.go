package write

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"knockon.dev/knockon/controller/watch"
)

const unknownWriter = "another writer, whom only the audit log names,"

// firstFieldIn returns the first field that a merge patch sets or removes, or nil.
func firstFieldIn(patch map[string]any) (path fieldpath.Path) {
	for len(patch) > 0 {
		key := slices.Min(slices.Collect(maps.Keys(patch)))
		path = append(path, fieldpath.FieldNameElement(key))
		patch, _ = patch[key].(map[string]any)
	}
	return path
}

// describeOtherWriter says who keeps changing a field of live. The caches hold nobody
// else's managedFields, so this takes a request. A sensitive object's keys are left out.
func (c *Client) describeOtherWriter(ctx context.Context, w *watch.Watch, live *unstructured.Unstructured, field fieldpath.Path, sensitive bool) string {
	who := unknownWriter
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
	return fmt.Sprintf("%s keeps changing %s of %s", who, strings.TrimPrefix(field.String(), "."), nameOf(live))
}

// lastManagerOf returns the latest writer among the owners of a field, or "". A field that was removed has none.
func lastManagerOf(obj *unstructured.Unstructured, field fieldpath.Path) string {
	var manager, latest string
	for _, entry := range managedFields(obj) {
		at, _ := entry["time"].(string) // RFC 3339 in UTC, so it sorts as text
		if owns(leavesOf(entry["fieldsV1"]), field) && at >= latest && (len(field) > 0 || entry["subresource"] == nil) {
			manager, _ = entry["manager"].(string)
			latest = at
		}
	}
	return manager
}

// owns reports whether fields has the one at path, a part of it, or an atomic map around it.
func owns(fields *fieldpath.Set, path fieldpath.Path) bool {
	for _, element := range path {
		if fields = below(fields, element); fields == nil || fields.Empty() {
			return fields != nil
		}
	}
	return true
}

func nameOf(obj *unstructured.Unstructured) string {
	return obj.GetKind() + " " + cache.MetaObjectToName(obj).String()
}
