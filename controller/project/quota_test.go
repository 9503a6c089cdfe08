package project

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"knockon.dev/knockon/internal/decide"
)

var (
	thisEdition = edition{2}

	updatedProject   = progress{reported: true, edition: thisEdition}
	outdatedProject  = progress{reported: true, edition: edition{3}}
	failedProject    = progress{reported: true, edition: thisEdition, reason: decide.ReasonApplyFailed}
	refusedProject   = progress{reported: true, reason: reasonNamespaceConflict}
	suspendedProject = progress{reported: true, reason: reasonSuspended}
)

func TestAQuotasReasonSumsUpItsProjects(t *testing.T) {
	failedEarlier := outdatedProject
	failedEarlier.reason = decide.ReasonApplyFailed
	for _, test := range []struct {
		name     string
		projects []progress
		want     string
	}{
		{"no projects", nil, reasonUpToDate},
		{"a suspended project holds nothing back", []progress{updatedProject, suspendedProject}, reasonUpToDate},
		{"one is still to come", []progress{updatedProject, outdatedProject}, reasonUpdating},
		{"a failure is not final while others are to come", []progress{failedProject, outdatedProject}, reasonUpdating},
		{"a failure of an earlier edit is not this one's", []progress{failedEarlier}, reasonUpdating},
		{"a refused write", []progress{updatedProject, failedProject}, reasonUpdateFailed},
		{"a project that never got as far as the quota", []progress{refusedProject}, reasonUpdateFailed},
	} {
		t.Run(test.name, func(t *testing.T) {
			var sum tally
			for i, p := range test.projects {
				sum.add(fmt.Sprint(i), p, thisEdition)
			}
			if got := sum.condition(nil); got.Reason != test.want {
				t.Errorf("got %+v, want the reason %s", got, test.want)
			}
		})
	}
}

// The projects are kept in a map, so a list that depended on its order would be rewritten on every pass.
func TestNotUpdatedListsFailuresFirstInWhateverOrderTheyAreCounted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		states := rapid.SliceOfN(rapid.SampledFrom([]progress{updatedProject, outdatedProject, failedProject, suspendedProject}), 20, 60).Draw(t, "states")
		var names, want []string
		byName := map[string]progress{}
		for i, state := range states {
			names = append(names, fmt.Sprintf("p%02d", i))
			byName[names[i]] = state
		}
		for _, state := range []progress{failedProject, outdatedProject, suspendedProject} {
			want = append(want, slices.DeleteFunc(slices.Clone(names), func(name string) bool { return byName[name] != state })...)
		}

		var sum tally
		for _, name := range rapid.Permutation(names).Draw(t, "order") {
			sum.add(name, byName[name], thisEdition)
		}
		var got []string
		for _, entry := range sum.NotUpdated {
			got = append(got, entry.Name)
		}
		if !slices.Equal(got, want[:min(len(want), 20)]) || sum.Projects != len(names) || sum.Updated != len(names)-len(want) {
			t.Fatalf("got %d of %d updated, and %v; not updated are %v", sum.Updated, sum.Projects, got, want)
		}
	})
}
