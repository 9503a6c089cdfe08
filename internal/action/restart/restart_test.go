package restart

import (
	"flag"
	"fmt"
	"io"
	"maps"
	"strconv"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"

	"knockon.dev/knockon/internal/action/record"
	"knockon.dev/knockon/internal/decide"
)

const maxRepairs = 5

// fixSeed makes a property test repeatable, unless -rapid.seed picks a run.
func fixSeed(t *testing.T) {
	t.Helper()
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		must(t, seed.Set("1"))
	}
}

func TestRestartsFollowAModelOfWhatThePodsLastRead(t *testing.T) {
	fixSeed(t)
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t, deployment(`knockon.dev/restart: auto, configmap.reloader.stakater.com/reload: "set-.*"`, `
			volumes: [{configMap: {name: whole}}, {configMap: {name: keyed, items: [{key: a}]}}]`))
		w.restarts()
		name, value := rapid.SampledFrom([]string{"whole", "keyed", "set-1", "set-2", "unused"}), rapid.SampledFrom([]string{"x", "y"})
		// What counts of each source: as it is now, and as it last was when a pass saw it exist.
		present, seen := map[string]string{}, map[string]string{}

		t.Repeat(map[string]func(*rapid.T){
			"write": func(t *rapid.T) {
				name, a, b := name.Draw(t, "name"), value.Draw(t, "a"), value.Draw(t, "b")
				w.put(name, map[string]any{"a": a, "b": b})
				switch name {
				case "keyed":
					present[name] = a
				case "whole", "set-1", "set-2":
					present[name] = a + b
				}
			},
			"delete": func(t *rapid.T) {
				name := name.Draw(t, "name")
				w.remove(name)
				delete(present, name)
			},
			"fail over": func(*rapid.T) { w.Start() },
			"reconcile": func(t *rapid.T) {
				before := maps.Clone(seen)
				maps.Copy(seen, present)
				if got, want := w.pass(), !maps.Equal(before, seen); got != want {
					t.Fatalf("restarted: %t, from %v to %v", got, before, seen)
				}
				if rested := w.Dependent; w.pass() || w.Dependent != rested {
					t.Fatal("a second pass wrote")
				}
			},
		})
	})
}

func TestAChangeThatComesWithAStrippedRecord(t *testing.T) {
	for name, tc := range map[string]struct {
		strip [][]string
		want  bool
	}{
		"arrives without the annotation":         {[][]string{{"metadata", "annotations", recordKey}}, true},
		"arrives without the labels":             {[][]string{{"metadata", "labels"}}, true},
		"is left to the rollout of a lost stamp": {[][]string{{"metadata", "annotations", recordKey}, record.RestartedAtPath}, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, deployment("knockon.dev/restart-on: configmap/settings", ""))
			w.restarts()
			w.put("settings", map[string]any{"a": "one"})
			w.pass()
			for _, path := range tc.strip {
				unstructured.RemoveNestedField(w.Dependent.Object, path...)
			}
			w.put("settings", map[string]any{"a": "two"})
			if got := w.pass(); got != tc.want {
				t.Errorf("restarted: %t, want %t", got, tc.want)
			}
		})
	}
}

func TestAWorkloadWithNoTemplateIsLeftAlone(t *testing.T) {
	w := newWorld(t, deployment("knockon.dev/restart-on: configmap/settings", ""))
	unstructured.RemoveNestedField(w.Dependent.Object, "spec", "template")
	w.restarts()
	if w.put("settings", map[string]any{"a": "one"}); w.restarts() {
		t.Error("it was given a template")
	}
}

func TestTheDelayWaitsForRestButNotForEver(t *testing.T) {
	var pending pendingRestart
	began := time.Unix(0, 0)
	for _, step := range []struct {
		at     time.Duration
		record string
		want   time.Duration
	}{
		{0, "a", time.Second},
		{400 * time.Millisecond, "a", 600 * time.Millisecond},
		{500 * time.Millisecond, "b", time.Second},
		{9500 * time.Millisecond, "c", 500 * time.Millisecond},
		{10 * time.Second, "d", 0},
	} {
		var got time.Duration
		if pending, got = pending.debounce(step.record, began.Add(step.at), time.Second); got != step.want {
			t.Errorf("at %s it waits %s, want %s", step.at, got, step.want)
		}
	}
}

func TestRepairsOfAStrippedRecordAreLimited(t *testing.T) {
	w := newWorld(t, deployment("knockon.dev/restart-on: configmap/settings", ""))
	w.restarts()
	for range maxRepairs {
		w.Dependent.SetLabels(nil)
		if w.pass(); len(w.Dependent.GetLabels()) == 0 {
			t.Fatal("the checksum was not repaired")
		}
	}
	w.Dependent.SetLabels(nil)
	if err := w.Pass().Err; err == nil || len(w.Dependent.GetLabels()) > 0 {
		t.Errorf("want no more repairs and an error, got the labels %v and %v", w.Dependent.GetLabels(), err)
	}
}

func TestWhatRestartAllFollows(t *testing.T) {
	const optOut, exclude = `reloader.stakater.com/auto: "false"`, "configmaps.exclude.reloader.stakater.com/reload: settings"
	for name, tc := range map[string]struct {
		annotations    string
		reloader, want bool
	}{
		"a workload with no annotation":                 {"", false, true},
		"also beside Reloader's annotations":            {"", true, true},
		"one that names another source":                 {"knockon.dev/restart-on: secret/other", false, true},
		"not one that opts out":                         {`knockon.dev/ignore: "true"`, true, false},
		"nor one with a mistake in the annotation":      {`knockon.dev/restart: "false"`, true, false},
		"nor one that opts out of Reloader":             {optOut, true, false},
		"nor a source that it excludes":                 {exclude, true, false},
		"Reloader's opt-out needs Reloader's semantics": {optOut, false, true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, deployment(tc.annotations, "volumes: [{configMap: {name: settings}}]"))
			w.options.All, w.options.Reloader = true, tc.reloader
			w.put("settings", map[string]any{"a": "one"})
			if w.restarts() {
				t.Fatal("the first sight restarted it")
			}
			w.put("settings", map[string]any{"a": "two"})
			if got := w.pass(); got != tc.want {
				t.Errorf("restarted: %t, want %t", got, tc.want)
			}
		})
	}
}

// A Deployment's controller copies the Deployment's annotations to its ReplicaSet, and puts them back.
func TestARecordCopiedFromAnotherObjectIsNotFoughtOver(t *testing.T) {
	w := newWorld(t, deployment("knockon.dev/restart-on: configmap/settings", ""))
	w.restarts()
	w.Dependent.SetUID("another")
	copied := w.Dependent.GetAnnotations()
	w.restarts()
	for range maxRepairs {
		w.Dependent.SetAnnotations(copied)
		w.pass()
	}
	w.Dependent.SetAnnotations(copied)
	if err := w.Pass().Err; err == nil || !maps.Equal(w.Dependent.GetAnnotations(), copied) {
		t.Errorf("want no more repairs and an error, got %v", err)
	}
}

func TestWhatAFailedRestartReportsAndWhetherItFreesItsSlot(t *testing.T) {
	for name, tc := range map[string]struct {
		err    error
		reason string
		frees  bool
	}{
		"a denial":               {apierrors.NewBadRequest("frozen"), "RestartFailed", true},
		"an object too large":    {apierrors.NewRequestEntityTooLargeError("3 MiB"), "RestartFailed", true},
		"a timeout may have won": {apierrors.NewTimeoutError("slow", 0), "RestartFailed", false},
		"so may a lost reply":    {io.ErrUnexpectedEOF, "RestartFailed", false},
		"a reason of its own":    {decide.Problemf("Contested", "changed back"), "Contested", true},
	} {
		err := asRestartFailure(fmt.Errorf("updating: %w", tc.err), nil)
		if reason := decide.NotReady(err).Reason; reason != tc.reason || isRejection(err) != tc.frees {
			t.Errorf("%s: got the reason %s, and frees its slot: %t", name, reason, isRejection(err))
		}
	}
}

func TestATemplateThatReturnsToItsOldPods(t *testing.T) {
	for name, tc := range map[string]struct {
		outdated, optsOut, want bool
	}{
		"restarts them if their data is outdated": {outdated: true, want: true},
		"not if it is current":                    {},
		"nor if the workload has opted out":       {outdated: true, optsOut: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, deployment("knockon.dev/restart-on: configmap/settings", ""))
			trimWorkload(w.Dependent)
			w.restarts()
			stored := record.Parse(w.record())
			had := stored.DataDigest()
			if tc.outdated {
				had = "other"
			}
			stored.OldPods = map[string]string{templateDigest(w.Dependent): had}
			annotations := w.Dependent.GetAnnotations()
			annotations[recordKey], annotations["knockon.dev/ignore"] = stored.String(), strconv.FormatBool(tc.optsOut)
			w.Dependent.SetAnnotations(annotations)
			w.Dependent.SetLabels(map[string]string{recordKey: record.Checksum(stored.String())})

			if got := w.restarts(); got != tc.want || record.Parse(w.record()).OldPods != nil {
				t.Errorf("restarted: %t, want %t; the record is %s", got, tc.want, w.record())
			}
		})
	}
}
