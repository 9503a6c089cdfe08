package restart

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/action/record"
	"knockon.dev/knockon/internal/decide"
)

// leaveToRelease keeps a release, which writes a source and then the pod template, to one rollout. If the template's
// own rollout is proven to bring the changes to every pod, it takes them out of diff and returns them.
//
// Until that rollout ends, old pods run with old data, and stay if their template comes back.
// So the record says meanwhile which data they have.
func (r *restarter) leaveToRelease(p *record.Pass, diff *record.Diff) (released []record.Change, err error) {
	if diff.Old.For == "" {
		// `kubectl rollout undo` voids the record just when it brings back the template of the old pods.
		if last := p.Backup(); last.For == diff.Next.For && last.Key == diff.Next.Key {
			diff.Old.OldPods = last.OldPods
		}
	}
	if len(diff.Next.Sources) == 0 || len(diff.Changes) == 0 && len(diff.Old.OldPods) == 0 {
		return nil, nil
	}
	template, state := templateDigest(p.Object), r.history.of(p.Object)
	// podsCurrent says that pods which are left from an earlier use of the template need no restart either.
	podsCurrent := state.fresh
	if had, returned := diff.Old.OldPods[template]; returned && !state.fresh {
		if podsCurrent = had == diff.Next.DataDigest(); !podsCurrent && len(diff.Changes) == 0 {
			diff.Changes = []record.Change{{Subject: "Pod template", What: "set back to that of pods with outdated data"}}
		}
	}

	oldPods := map[string]string{}
	if len(diff.Changes) > 0 {
		if !podsCurrent || !rollsByItself(p.Object) || !r.writtenBefore(p, diff.Changes, state.changedAt) {
			return nil, nil // after a restart no earlier template can come back, so OldPods stays empty
		}
		released, diff.Changes = diff.Changes, nil
		for _, old := range state.oldTemplates {
			oldPods[old] = diff.Old.DataDigest()
		}
	}
	maps.Copy(oldPods, diff.Old.OldPods)
	delete(oldPods, template)

	if len(oldPods) > 0 {
		current, err := r.withStatus(p, true)
		if err != nil {
			return nil, err
		}
		if current == nil || !hasNoOldPods(current) {
			diff.Next.OldPods = oldPods
			diff.Next.Fit()
		}
	}
	return released, nil
}

// writtenBefore reports whether the last write to each changed object is proven to precede a resource version of the workload.
func (r *restarter) writtenBefore(p *record.Pass, changes []record.Change, resourceVersion string) bool {
	later := func(obj *unstructured.Unstructured) bool { return !precedes(obj.GetResourceVersion(), resourceVersion) }
	shared := map[*watch.Watch]bool{}
	for _, c := range changes {
		if len(c.Objects) == 0 || slices.ContainsFunc(c.Objects, later) || !shared[c.Source.Watch] && !r.sharesRevisions(p, c.Source.Watch) {
			return false
		}
		shared[c.Source.Watch] = true
	}
	return true
}

// sharesRevisions asks the server once for each watch of sources.
func (r *restarter) sharesRevisions(p *record.Pass, sources *watch.Watch) bool {
	if shares, asked := r.sameStore.Load(sources); asked {
		return shares == true
	}
	shares, err := p.Reader.SharesRevisions(r.loop.Objects, sources)
	if err == nil {
		p.Remember(func(*decide.Outcome) { r.sameStore.Store(sources, shares) })
	}
	if !shares {
		p.Add(decide.Log("Cannot compare resource versions with those of a source, so a release that changes both rolls twice",
			"source", sources.Spec().Kind.String(), "cause", err))
	}
	return shares
}
