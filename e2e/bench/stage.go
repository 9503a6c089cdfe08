package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"knockon.dev/knockon/e2e/harness"
)

// A stage is where the floor and the operator both start: a cluster with the
// install, the shared quota and a number of definitions, and no operator yet.
type stage struct {
	*bench
	size           int
	cluster        *harness.Cluster
	install        *harness.Install
	definitionUIDs []types.UID
	// quotas is set once the projects are provisioned.
	quotas *arrivals
}

func (b *bench) setStage(ctx context.Context, cluster *harness.Cluster, size int) (_ *stage, err error) {
	s := &stage{bench: b, size: size, cluster: cluster, definitionUIDs: make([]types.UID, size)}
	if s.install, err = cluster.Install(ctx, s.options()); err != nil {
		return nil, err
	}
	// Else the garbage collector discovers the CRDs in the middle of a measurement.
	if err := cluster.RestartControllerManager(ctx); err != nil {
		return nil, err
	}
	s.progress.step("creating definitions")
	if err := sharedQuota().create(ctx, cluster.Client); err != nil {
		return nil, err
	}
	return s, inParallel(ctx, s.workers, size, func(ctx context.Context, i int) error {
		s.progress.count(i, size)
		d := definition(projectName(i), fields{"quotaName": quotaName})
		err := d.create(ctx, cluster.Client)
		s.definitionUIDs[i] = d.GetUID()
		return err
	})
}

func (s *stage) options() harness.OperatorOptions {
	return harness.OperatorOptions{Flags: s.operatorFlags}
}

// provisioned makes sure that this trial has made the same objects as every other,
// without which their times would not compare, and begins to watch the ResourceQuotas.
func (s *stage) provisioned(ctx context.Context) error {
	made, err := s.describe(ctx, projectName(0))
	if err != nil {
		return err
	}
	if s.firstProject == "" {
		s.firstProject = made
	} else if diff := cmp.Diff(s.firstProject, made); diff != "" {
		return fmt.Errorf("a project's objects differ from those of the first trial (-first +this):\n%s", diff)
	}
	s.quotas, err = observeQuotas(ctx, s.cluster, s.progress)
	return err
}

// describe returns a project's objects as YAML, without what differs from one cluster to the next.
func (s *stage) describe(ctx context.Context, project string) (string, error) {
	var text strings.Builder
	for _, kind := range []string{"Namespace", "ResourceQuota", "LimitRange", "RoleBinding"} {
		objects, err := s.cluster.List(ctx, kind, "", harness.ProjectLabel+"="+project)
		if err != nil {
			return "", err
		}
		for _, o := range objects {
			delete(o.Object, "status")
			for _, field := range []string{"uid", "resourceVersion", "creationTimestamp"} {
				unstructured.RemoveNestedField(o.Object, "metadata", field)
			}
			text.WriteString(o.String())
		}
	}
	return strings.ReplaceAll(text.String(), string(s.definitionUIDs[0]), "the definition's"), nil
}
