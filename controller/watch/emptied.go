package watch

import (
	"context"
	"errors"
	"slices"

	"k8s.io/client-go/tools/cache"

	"knockon.dev/knockon/schema"
)

var errFieldLeft = errors.New("a field has left the schema")

// vetEmptied wraps a shard's transform. When a CRD renames a field within one version, and
// its objects are rewritten at once, their events come before any sign of the new schema.
// So an object that loses a field enters the cache only if the schema still has that field.
func (w *Watch) vetEmptied(ctx context.Context, resource schema.Resource, sh *shard, fail func(error), next cache.TransformFunc) cache.TransformFunc {
	fields := w.spec.fields(resource.Version)
	if resource.Shape == nil || len(fields) == 0 || w.spec.Content != Whole || w.spec.FieldsStay {
		return next
	}
	return func(item any) (any, error) {
		item, err := next(item)
		after := asObject(item)
		if err != nil || after == nil {
			return item, err
		}
		before := sh.get(after.GetNamespace(), after.GetName())
		if before == nil {
			return item, nil
		}
		var emptied []schema.Path
		for _, field := range fields {
			_, had := field.Path.Get(before.Object)
			if _, has := field.Path.Get(after.Object); had && !has {
				emptied = append(emptied, field.Path)
			}
		}
		if err := w.confirmPaths(ctx, resource, emptied); err != nil {
			fail(err)
			return before.DeepCopy(), nil
		}
		return item, nil
	}
}

// confirmPaths fails unless the schema, as it is now, has all the paths.
func (w *Watch) confirmPaths(ctx context.Context, resource schema.Resource, paths []schema.Path) error {
	if len(paths) == 0 {
		return nil
	}
	shape, err := w.set.clients.shapeOf(ctx, resource)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(paths, func(path schema.Path) bool { return !shape.Has(path) }) {
		return errFieldLeft
	}
	return nil
}
