package main

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

var measured = samples{
	editSeconds:      {100: {0.4}, 1000: {9, 2.4, 2}, 10000: {35, 37}},
	floorEditSeconds: {100: {0.2}, 1000: {2}, 10000: {20}},
	restWrites:       {1000: {0, 1, 0}},
	secretsPeakMiB:   {5000: {100}},
}

func TestRowsJudgeMediansAndTheWorstCount(t *testing.T) {
	const edit = "Quota edit to the last ResourceQuota"
	want := []row{
		{edit, 100, "0.400 s, 2.00x the floor's 0.200 s", 2, "", nil},
		{edit, 1000, "2.400 s, 1.20x the floor's 2.000 s", 1.2, "at most 1.3x", new(true)},
		{"Writes at rest", 1000, "1", 1, "at most 0", new(false)},
		{edit, 10000, "36.000 s, 1.80x the floor's 20.000 s", 1.8, "", nil},
		{"Edit time for each project", 10000, "1.50x that at 1000", 1.5, "at most 1.3x", new(false)},
		{"Peak memory among unrelated Secrets and ConfigMaps", 5000, "100.0 MiB", 100, "under 100 MiB", new(false)},
	}
	got := summarize(config{sizes: []int{100, 1000, 10000}, secrets: 5000, measures: allMeasures}, measured)
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(1e-9, 0)); diff != "" {
		t.Errorf("rows (-want +got):\n%s", diff)
	}
}

func TestProvisioningIsJudgedAgainstEachFloorThatOnlyCreates(t *testing.T) {
	want := []row{
		{"Provisioning", 1000, "8.000 s, 2.00x the floor's 4.000 s", 2, "at most 1.5x", new(false)},
		{"Provisioning", 1000, "8.000 s, 1.25x the 16-worker floor's 6.400 s", 1.25, "at most 1.5x", new(true)},
		{"Provisioning", 1000, "8.000 s, 1.00x the reporting floor's 8.000 s", 1, "", nil},
	}
	got := summarize(config{sizes: []int{1000}, measures: allMeasures}, samples{
		provisionSeconds: {1000: {8}}, floorProvisionSeconds: {1000: {4}}, fewProvisionSeconds: {1000: {6.4}}, reportingProvisionSeconds: {1000: {8}},
	})
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(1e-9, 0)); diff != "" {
		t.Errorf("rows (-want +got):\n%s", diff)
	}
}
