package stamp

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
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"knockon.dev/knockon/internal/decide"
)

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
			"fail over": func(*rapid.T) { w.start() },
			"reconcile": func(t *rapid.T) {
				before := maps.Clone(seen)
				maps.Copy(seen, present)
				if got, want := w.pass(), !maps.Equal(before, seen); got != want {
					t.Fatalf("restarted: %t, from %v to %v", got, before, seen)
				}
				if rested := w.workload; w.pass() || w.workload != rested {
					t.Fatal("a second pass wrote")
				}
			},
		})
	})
}

func TestAChangeThatComesWithAStrippedRecord(t *testing.T) {
	const key = "knockon.dev/restart-record.knockon"
	for name, tc := range map[string]struct {
		strip [][]string
		want  bool
	}{
		"arrives without the annotation":         {[][]string{{"metadata", "annotations", key}}, true},
		"arrives without the labels":             {[][]string{{"metadata", "labels"}}, true},
		"is left to the rollout of a lost stamp": {[][]string{{"metadata", "annotations", key}, restartedAtPath}, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, deployment("knockon.dev/restart-on: configmap/settings", ""))
			w.restarts()
			w.put("settings", map[string]any{"a": "one"})
			w.pass()
			for _, path := range tc.strip {
				unstructured.RemoveNestedField(w.workload.Object, path...)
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
	unstructured.RemoveNestedField(w.workload.Object, "spec", "template")
	w.restarts()
	if w.put("settings", map[string]any{"a": "one"}); w.restarts() {
		t.Error("it was given a template")
	}
}

func TestTheDelayWaitsForRestButNotForEver(t *testing.T) {
	r := &restarter{options: Options{Delay: time.Second}}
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
		if got := r.delay(types.NamespacedName{}, step.record, began.Add(step.at)); got != step.want {
			t.Errorf("at %s it waits %s, want %s", step.at, got, step.want)
		}
	}
}

func TestRepairsOfAStrippedRecordAreLimited(t *testing.T) {
	w := newWorld(t, deployment("knockon.dev/restart-on: configmap/settings", ""))
	w.restarts()
	for range maxRepairs {
		w.workload.SetLabels(nil)
		if w.pass(); len(w.workload.GetLabels()) == 0 {
			t.Fatal("the seal was not repaired")
		}
	}
	w.workload.SetLabels(nil)
	if err := w.reconcile(); err == nil || len(w.workload.GetLabels()) > 0 {
		t.Errorf("want no more repairs and an error, got the labels %v and %v", w.workload.GetLabels(), err)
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
			w.options.RestartAll, w.options.Reloader = true, tc.reloader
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
	w.workload.SetUID("another")
	copied := w.workload.GetAnnotations()
	w.restarts()
	for range maxRepairs {
		w.workload.SetAnnotations(copied)
		w.pass()
	}
	w.workload.SetAnnotations(copied)
	if err := w.reconcile(); err == nil || !maps.Equal(w.workload.GetAnnotations(), copied) {
		t.Errorf("want no more repairs and an error, got %v", err)
	}
}

func TestWhatAFailedRestartReportsAndWhetherItFreesItsPlace(t *testing.T) {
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
		err := fmt.Errorf("updating: %w", tc.err)
		if reason := decide.NotReady(asRestartFailure(err, nil)).Reason; reason != tc.reason || isRefusal(err) != tc.frees {
			t.Errorf("%s: got the reason %s, and frees its place: %t", name, reason, isRefusal(err))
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
			const key = "knockon.dev/restart-record.knockon"
			w := newWorld(t, deployment("knockon.dev/restart-on: configmap/settings", ""))
			trimWorkload(w.workload)
			w.restarts()
			stored := parseRecord(w.record())
			had := stored.dataDigest()
			if tc.outdated {
				had = "other"
			}
			stored.OldPods = map[string]string{templateDigest(w.workload): had}
			annotations := w.workload.GetAnnotations()
			annotations[key], annotations["knockon.dev/ignore"] = stored.String(), strconv.FormatBool(tc.optsOut)
			w.workload.SetAnnotations(annotations)
			w.workload.SetLabels(map[string]string{key: seal(stored.String())})

			if got := w.restarts(); got != tc.want || parseRecord(w.record()).OldPods != nil {
				t.Errorf("restarted: %t, want %t; the record is %s", got, tc.want, w.record())
			}
		})
	}
}
