package record

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/controller/write"
	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/schema"
)

// errSourceLags is a source that exists, though the cache does not show it yet.
var errSourceLags = fmt.Errorf("a source is newer than the cache: %w", write.ErrStale)

// A Diff is the record that a dependent has, the one that it should have, and the changes between them.
type Diff struct {
	Old, Next Record
	Changes   []Change
	// problem is why some reference led to no source.
	problem error
}

// Compare holds the sources against the dependent's record. What is recorded of sources that could not be read is kept.
func (p *Pass) Compare(sources Sources) (d Diff, err error) {
	unknown := decide.MostSevere(sources.Errs...)
	// The rest is known in a moment, and changes that were made together should be delivered together.
	if decide.Transient(unknown) || decide.IfRetryable(unknown) != nil && watch.StateOf(unknown) == "" {
		return d, unknown
	}
	d.Old, d.problem = p.current(), sources.Invalid
	d.Next = Record{Version: version, For: ownerOf(p.Object), Key: d.Old.Key, Sources: map[string]SourceState{}}
	var key []byte
	if slices.ContainsFunc(sources.Found, p.keeper.needsKey) {
		if key, err = p.digestKey(); err != nil {
			return d, err
		}
	}
	if len(sources.Found) > 0 && p.keeper.KeyForAll {
		d.Next.Key = keyID(key)
	}
	if d.Old.For != d.Next.For || d.Old.Key != d.Next.Key {
		d.Old = Record{}
	}

	if err := p.compareAll(sources.Found, key, &d); err != nil {
		return d, err
	}
	if unknown != nil {
		d.Next.carryOver(d.Old)
		p.Fail(decide.IfRetryable(unknown))
		if watch.StateOf(unknown) == "" {
			d.problem = unknown // an unavailable kind is reported once, by its watch
		}
	}
	d.Next.Fit()
	return d, nil
}

func (k *Keeper) needsKey(s Source) bool { return k.KeyForAll || s.Watch.Spec().Kind.IsSecret() }

// compareAll fills in d's next record and its changes.
func (p *Pass) compareAll(sources []Source, key []byte, d *Diff) error {
	byID := map[string][]Source{} // several annotations and entries may lead to one source
	for _, s := range sources {
		resource, err := s.Watch.Resource()
		if err != nil {
			return err
		}
		kind := resource.String()
		if p.keeper.needsKey(s) && !p.keeper.KeyForAll {
			kind += " " + keyID(key) // under another key it is a new source, and not a changed one
		}
		id := s.id(kind)
		if _, recorded := d.Old.Sources[id]; recorded || !s.OptIn || len(s.Objects) > 0 {
			byID[id] = append(byID[id], s)
		}
	}
	ids := slices.Sorted(maps.Keys(byID))
	listed := min(len(ids), maxSources)

	for _, id := range ids[:listed] {
		before, recorded := d.Old.Sources[id]
		now, changes, err := p.comparison(byID[id], key).run(before, recorded)
		if err != nil {
			return err
		}
		d.Next.Sources[id] = now
		for _, s := range byID[id] {
			for _, change := range changes {
				change.Source = s
				d.Changes = append(d.Changes, change)
			}
		}
	}

	// Those that the record has no room for share one digest.
	if surplus := ids[listed:]; len(surplus) > 0 {
		all := SourceState{Objects: map[string]ObjectState{}}
		for _, id := range surplus {
			for name, state := range p.comparison(byID[id], key).states() {
				all.Objects[id+"/"+name] = state
			}
		}
		id := Digest(nil, surplus)
		d.Next.Sources[id] = all.fold()
		if before, recorded := d.Old.Sources[id]; recorded && p.keeper.foldChanged(before, d.Next.Sources[id]) {
			d.Changes = append(d.Changes, Change{Source: byID[surplus[0]][0], Subject: fmt.Sprintf("one of %d sources", len(surplus)), What: "changed"})
		}
	}
	return nil
}

// foldChanged compares two folded states. It takes a set that has shrunk for a deletion, since it cannot tell more.
func (k *Keeper) foldChanged(before, now SourceState) bool {
	return before.Folded != now.Folded && (now.Count >= before.Count || !k.RemembersDeleted)
}

// A comparison holds one source against what was recorded of it.
type comparison struct {
	*Keeper
	reader *decide.Reader
	source Source
	key    []byte
}

// comparison merges sources of one ID. An object is ignored only if all of them ignore it.
func (p *Pass) comparison(same []Source, key []byte) comparison {
	merged := same[0]
	for _, s := range same[1:] {
		merged.Objects = slices.Concat(merged.Objects, s.Objects)
	}
	merged.Ignores = func(obj *unstructured.Unstructured) bool {
		return !slices.ContainsFunc(same, func(s Source) bool { return s.Ignores == nil || !s.Ignores(obj) })
	}
	if !p.keeper.needsKey(merged) {
		key = nil
	}
	return comparison{Keeper: p.keeper, reader: p.Reader, source: merged, key: key}
}

func (c comparison) states() map[string]ObjectState {
	_, builtin := schema.Builtin(c.source.Watch.Spec().Kind)
	states := map[string]ObjectState{}
	for _, obj := range c.source.Objects {
		state := ObjectState{Digest: ignored}
		if !c.source.Ignores(obj) {
			state.Digest = c.Policy.Digest(c.source, c.key, obj)
		}
		if !builtin {
			state.Version, state.ResourceVersion = obj.GroupVersionKind().Version, obj.GetResourceVersion()
		}
		states[c.source.nameOf(obj)] = state
	}
	return states
}

// run returns what to record of the source now, and the changes that count.
func (c comparison) run(before SourceState, recorded bool) (SourceState, []Change, error) {
	resource, err := c.source.Watch.Resource()
	if err != nil {
		return SourceState{}, nil, err
	}
	now := SourceState{Objects: c.states()}
	switch {
	case !recorded:
		return now, nil, c.confirmAbsence()
	case before.Folded != "":
		if !c.foldChanged(before, now.fold()) {
			return now, nil, nil
		}
		change := Change{Subject: fmt.Sprintf("one of %d objects of kind %s", max(before.Count, len(now.Objects)), resource.Kind), What: "changed", Objects: c.source.Objects}
		return now, []Change{change}, c.reader.Confirm(c.source.Watch)
	}

	names := maps.Clone(now.Objects)
	maps.Copy(names, before.Objects)
	byName := map[string][]*unstructured.Unstructured{}
	for _, obj := range c.source.Objects {
		byName[c.source.nameOf(obj)] = append(byName[c.source.nameOf(obj)], obj)
	}
	var changes []Change
	deletions := false
	for _, name := range slices.Sorted(maps.Keys(names)) {
		was, is := before.Objects[name], now.Objects[name]
		switch {
		case was.Digest == is.Digest:
			now.Objects[name] = was // a new resource version alone is not worth a write
			continue
		case is.Digest == "" && c.RemembersDeleted:
			was.deleted = true
			now.Objects[name] = was
			continue
		case was.Digest == ignored || is.Digest == ignored, was.Digest == "" && c.source.OptIn:
			continue
		}
		key := c.source.keyOf(name)
		if converted, err := c.onlyConverted(key, was, is); err != nil {
			return now, nil, err
		} else if !converted {
			changes = append(changes, Change{
				Subject: resource.Kind + " " + decide.ObjectName(key), What: c.Policy.Describe(c.source, was.Digest, is.Digest), Objects: byName[name],
			})
			deletions = deletions || is.Digest == ""
		}
	}
	if deletions {
		return now, changes, c.reader.Confirm(c.source.Watch)
	}
	return now, changes, nil
}

// confirmAbsence asks the server before recording that a named source does not
// exist. Created just before its dependent, it would else look created after.
func (c comparison) confirmAbsence() error {
	if c.source.Name == "" || len(c.source.Objects) > 0 {
		return nil
	}
	live, err := c.reader.Live(c.source.Watch, c.source.Namespace, c.source.Name)
	if err == nil && live != nil {
		return errSourceLags
	}
	return err
}

// onlyConverted reports whether a digest differs only because the object is now read at another API version.
func (c comparison) onlyConverted(key types.NamespacedName, was, is ObjectState) (bool, error) {
	if was.Version == is.Version || was.Version == "" || is.Version == "" {
		return false, nil
	}
	if was.ResourceVersion == is.ResourceVersion {
		return true, nil
	}
	asBefore, err := c.reader.LiveAt(c.source.Watch, was.Version, key.Namespace, key.Name)
	if err != nil || asBefore == nil {
		return false, err // that version is gone: better one delivery too many than a change lost
	}
	return c.Policy.Digest(c.source, c.key, asBefore) == was.Digest, nil
}
