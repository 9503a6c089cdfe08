package stamp

import (
	"context"
	"maps"
	"slices"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/mapping"
	"knockon.dev/knockon/schema"
)

// creditRelease keeps a release, which writes a source and then the pod template, to one rollout.
// It moves the verdict's causes to delivered if the template's own rollout is proven to bring them to every pod.
//
// Until that rollout ends, old pods run with old data, and stay if their template comes back.
// So the record says meanwhile which data they have.
func (r *restarter) creditRelease(ctx context.Context, reader *mapping.Reader, workload *unstructured.Unstructured, v verdict) (verdict, error) {
	if saved := r.backups.of(workload); saved != nil && v.old.For == "" {
		// `kubectl rollout undo` voids the record just when it brings back the template of the old pods.
		if last := parseRecord(saved.record); last.For == v.next.For && last.Key == v.next.Key {
			v.old.OldPods = last.OldPods
		}
	}
	if len(v.next.Sources) == 0 || len(v.causes) == 0 && len(v.old.OldPods) == 0 {
		return v, nil
	}
	template, state := templateDigest(workload), r.history.of(workload)
	// podsCurrent says that pods which are left from an earlier use of the template need no restart either.
	podsCurrent := state.fresh
	if had, returned := v.old.OldPods[template]; returned && !state.fresh {
		if podsCurrent = had == v.next.dataDigest(); !podsCurrent && len(v.causes) == 0 {
			v.causes = []cause{{subject: "Pod template", what: "set back to that of pods with outdated data"}}
		}
	}

	oldPods := map[string]string{}
	if len(v.causes) > 0 {
		unproven := func(c cause) bool { return !r.writtenBefore(ctx, c, state.changedAt) }
		if !podsCurrent || !rollsByItself(workload) || slices.ContainsFunc(v.causes, unproven) {
			return v.withOldPods(nil), nil // with a new stamp, no earlier template can come back
		}
		v.delivered, v.causes = v.causes, nil
		for _, old := range state.oldTemplates {
			oldPods[old] = v.old.dataDigest()
		}
	}
	maps.Copy(oldPods, v.old.OldPods)
	delete(oldPods, template)

	if len(oldPods) > 0 {
		// Status matters only now. Read again, or a change since the first read would be missed.
		current, err := reader.Get(ctx, r.dependents, workload.GetNamespace(), workload.GetName(), schema.NewPath("status"))
		if err != nil {
			return v, err
		}
		if current != nil && hasNoOldPods(current) {
			oldPods = nil
		}
	}
	return v.withOldPods(oldPods), nil
}

func (v verdict) withOldPods(oldPods map[string]string) verdict {
	v.next.OldPods = oldPods
	v.next.fit()
	v.record = v.next.String()
	return v
}

// writtenBefore reports whether the last write to each of the cause's objects is proven to
// precede a resource version of the workload.
func (r *restarter) writtenBefore(ctx context.Context, c cause, resourceVersion string) bool {
	later := func(obj *unstructured.Unstructured) bool { return !precedes(obj.GetResourceVersion(), resourceVersion) }
	return len(c.objects) > 0 && !slices.ContainsFunc(c.objects, later) && r.sharesRevisions(ctx, c.source.watch)
}

// sharesRevisions asks the server once for each watch of sources.
func (r *restarter) sharesRevisions(ctx context.Context, sources *watch.Watch) bool {
	if shares, asked := r.sameStore.Load(sources); asked {
		return shares == true
	}
	shares, err := r.dependents.SharesRevisions(ctx, sources)
	if err == nil {
		r.sameStore.Store(sources, shares)
	}
	if !shares {
		logr.FromContextOrDiscard(ctx).Info("Cannot compare resource versions with those of a source, so a release that changes both rolls twice",
			"source", sources.Spec().Kind.String(), "cause", err)
	}
	return shares
}
