package stamp

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"knockon.dev/knockon/controller"
	"knockon.dev/knockon/schema"
)

// A comparison holds one source against what was recorded of it.
type comparison struct {
	*stamper
	source source
	key    []byte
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
		changed := cause{subject: fmt.Sprintf("one of %d objects of kind %s", max(before.Count, len(now.Objects)), resource.Kind), what: "changed"}
		return now, []cause{changed}, c.source.watch.Confirm(ctx)
	}

	names := map[string]mark{}
	maps.Copy(names, before.Objects)
	maps.Copy(names, now.Objects)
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
		case was.Digest == muted || is.Digest == muted:
			continue
		}
		if converted, err := c.merelyConverted(ctx, name, was, is); err != nil {
			return now, nil, err
		} else if !converted {
			var key types.NamespacedName
			key.Namespace, key.Name = c.source.locate(name)
			causes = append(causes, cause{subject: resource.Kind + " " + controller.ObjectName(key), what: c.action.difference(c.source, was.Digest, is.Digest)})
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
