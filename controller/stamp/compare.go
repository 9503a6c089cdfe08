package stamp

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"knockon.dev/knockon/controller/write"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/schema"
)

// errSourceLags is a source that exists, though the cache does not show it yet.
var errSourceLags = fmt.Errorf("a source is newer than the cache: %w", write.ErrStale)

// compareAll fills next and returns what changed since old.
func (st *stamper) compareAll(ctx context.Context, sources []source, key []byte, old, next record) ([]cause, error) {
	ways := map[string][]source{}
	for _, s := range sources {
		resource, err := s.watch.Resource()
		if err != nil {
			return nil, err
		}
		kind := resource.String()
		if st.needsKey(s) && !st.keysAll {
			kind += " " + keyID(key) // under another key it is another source, at first sight
		}
		id := s.id(kind)
		if _, seenBefore := old.Sources[id]; seenBefore || !s.volunteers || len(s.objects) > 0 {
			ways[id] = append(ways[id], s)
		}
	}
	ids := slices.Sorted(maps.Keys(ways))
	listed := min(len(ids), maxSources)

	var causes []cause
	for _, id := range ids[:listed] {
		before, seenBefore := old.Sources[id]
		now, found, err := st.comparison(ways[id], key).run(ctx, before, seenBefore)
		if err != nil {
			return nil, err
		}
		next.Sources[id] = now
		for _, s := range ways[id] {
			for _, f := range found {
				f.source = s
				causes = append(causes, f)
			}
		}
	}

	// Those that the record has no room for share one digest.
	if surplus := ids[listed:]; len(surplus) > 0 {
		all := sighted{Objects: map[string]mark{}}
		for _, id := range surplus {
			for name, m := range st.comparison(ways[id], key).marks() {
				all.Objects[id+"/"+name] = m
			}
		}
		id := digest(nil, surplus)
		next.Sources[id] = all.fold()
		if before, seenBefore := old.Sources[id]; seenBefore && st.foldMoved(before, next.Sources[id]) {
			causes = append(causes, cause{source: ways[surplus[0]][0], subject: fmt.Sprintf("one of %d sources", len(surplus)), what: "changed"})
		}
	}
	return causes, nil
}

// merge joins the ways that reach one source. An object is muted only if all ways mute it.
func merge(ways []source) source {
	merged := ways[0]
	for _, s := range ways[1:] {
		merged.objects = slices.Concat(merged.objects, s.objects)
	}
	merged.mutes = func(obj *unstructured.Unstructured) bool {
		return !slices.ContainsFunc(ways, func(s source) bool { return s.mutes == nil || !s.mutes(obj) })
	}
	return merged
}

// foldMoved takes a set that has shrunk for a deletion, since it cannot tell more.
func (st *stamper) foldMoved(before, now sighted) bool {
	return before.Folded != now.Folded && (now.Count >= before.Count || !st.action.remembersDeleted())
}

// A comparison holds one source against what was recorded of it.
type comparison struct {
	*stamper
	source source
	key    []byte
}

func (st *stamper) comparison(ways []source, key []byte) comparison {
	if !st.needsKey(ways[0]) {
		key = nil
	}
	return comparison{stamper: st, source: merge(ways), key: key}
}

func (c comparison) marks() map[string]mark {
	_, builtin := schema.Builtin(c.source.watch.Spec().Kind)
	marks := map[string]mark{}
	for _, obj := range c.source.objects {
		m := mark{Digest: muted}
		if !c.source.mutes(obj) {
			m.Digest = c.action.digestOf(c.source, c.key, obj)
		}
		if !builtin {
			m.Version, m.ResourceVersion = obj.GroupVersionKind().Version, obj.GetResourceVersion()
		}
		marks[c.source.nameOf(obj)] = m
	}
	return marks
}

// run returns what to record of the source now, and the changes that count.
func (c comparison) run(ctx context.Context, before sighted, seenBefore bool) (sighted, []cause, error) {
	resource, err := c.source.watch.Resource()
	if err != nil {
		return sighted{}, nil, err
	}
	now := sighted{Objects: c.marks()}
	switch {
	case !seenBefore:
		return now, nil, c.confirmAbsence(ctx)
	case before.Folded != "":
		if !c.foldMoved(before, now.fold()) {
			return now, nil, nil
		}
		changed := cause{subject: fmt.Sprintf("one of %d objects of kind %s", max(before.Count, len(now.Objects)), resource.Kind), what: "changed", objects: c.source.objects}
		return now, []cause{changed}, c.source.watch.Confirm(ctx)
	}

	names := map[string]mark{}
	maps.Copy(names, before.Objects)
	maps.Copy(names, now.Objects)
	byName := map[string][]*unstructured.Unstructured{}
	for _, obj := range c.source.objects {
		byName[c.source.nameOf(obj)] = append(byName[c.source.nameOf(obj)], obj)
	}
	var causes []cause
	deletions := false
	for _, name := range slices.Sorted(maps.Keys(names)) {
		was, is := before.Objects[name], now.Objects[name]
		switch {
		case was.Digest == is.Digest:
			now.Objects[name] = was // how it was read is no news
			continue
		case is.Digest == "" && c.action.remembersDeleted():
			was.gone = true
			now.Objects[name] = was
			continue
		case was.Digest == muted || is.Digest == muted, was.Digest == "" && c.source.volunteers:
			continue
		}
		if converted, err := c.merelyConverted(ctx, name, was, is); err != nil {
			return now, nil, err
		} else if !converted {
			var key types.NamespacedName
			key.Namespace, key.Name = c.source.locate(name)
			causes = append(causes, cause{
				subject: resource.Kind + " " + decide.ObjectName(key), what: c.action.difference(c.source, was.Digest, is.Digest), objects: byName[name],
			})
			deletions = deletions || is.Digest == ""
		}
	}
	if deletions {
		return now, causes, c.source.watch.Confirm(ctx)
	}
	return now, causes, nil
}

// confirmAbsence asks the server before recording that a named source does not
// exist. Created just before its dependent, it would else look created after.
func (c comparison) confirmAbsence(ctx context.Context) error {
	if c.source.name == "" || len(c.source.objects) > 0 {
		return nil
	}
	live, err := c.source.watch.Live(ctx, c.source.namespace, c.source.name)
	if err == nil && live != nil {
		return errSourceLags
	}
	return err
}

// merelyConverted reports whether a digest moved only because the object is now read at another version.
func (c comparison) merelyConverted(ctx context.Context, key string, was, is mark) (bool, error) {
	if was.Version == is.Version || was.Version == "" || is.Version == "" {
		return false, nil
	}
	if was.ResourceVersion == is.ResourceVersion {
		return true, nil
	}
	namespace, name := c.source.locate(key)
	asBefore, err := c.source.watch.LiveAt(ctx, was.Version, namespace, name)
	if err != nil || asBefore == nil {
		return false, err // that version is gone: better one stamp too many than a change lost
	}
	return c.action.digestOf(c.source, c.key, asBefore) == was.Digest, nil
}
