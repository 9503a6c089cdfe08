package main

import (
	"fmt"
	"slices"
)

// The sizes for which the targets are set.
const (
	referenceProjects = 1000
	referenceSecrets  = 5000
)

// row is one line of the table.
type row struct {
	Measure string  `json:"measure"`
	Size    int     `json:"size"`
	Result  string  `json:"result"`
	Value   float64 `json:"value"` // what the target is compared with
	Target  string  `json:"target,omitempty"`
	Met     *bool   `json:"met,omitempty"`
}

// target judges a row's value. The zero value judges nothing.
type target struct {
	text string
	met  func(value float64) bool
}

func atMost(limit float64, unit string) target {
	return target{fmt.Sprintf("at most %g%s", limit, unit), func(v float64) bool { return v <= limit }}
}

func under(limit float64, unit string) target {
	return target{fmt.Sprintf("under %g%s", limit, unit), func(v float64) bool { return v < limit }}
}

func (t target) onlyIf(applies bool) target {
	if !applies {
		return target{}
	}
	return t
}

// table turns samples into rows, and leaves out those whose samples are missing.
type table struct {
	samples samples
	rows    []row
}

func summarize(cfg config, s samples) []row {
	t := &table{samples: s}
	for _, size := range cfg.sizes {
		judged := size == referenceProjects
		if cfg.wants(measureEdit) {
			for _, f := range cfg.floors(size) {
				t.ratio("Quota edit to the last ResourceQuota", size, editSeconds, f.edits, f.name, atMost(1.3, "x").onlyIf(judged))
			}
			t.worst("Requests for it", size, editRequests, atMost(float64(size+20), "").onlyIf(judged))
			t.worst("Reads among them", size, editReads, atMost(0, ""))
		}
		if cfg.wants(measureProvision) {
			for _, f := range cfg.floors(size) {
				t.ratio("Provisioning", size, provisionSeconds, f.provisions, f.name, atMost(1.5, "x").onlyIf(judged && !f.reports))
			}
		}
		t.ratio("Edit to another project during a fan-out", size, directSeconds, directFanOutSeconds, "fan-out", under(0.2, "x").onlyIf(judged))
		t.worst("Writes at rest", size, restWrites, atMost(0, ""))
		t.worst("Writes after a restart", size, restartWrites, atMost(0, ""))
		t.memory("Peak memory", size, peakMiB, under(90, " MiB").onlyIf(judged))
		if size > referenceProjects {
			t.scaling("Edit time", size, editSeconds)
			t.scaling("Provisioning time", size, provisionSeconds)
			t.scaling("Memory", size, peakMiB)
		}
	}
	t.memory("Peak memory among unrelated Secrets and ConfigMaps", cfg.secrets, secretsPeakMiB, under(100, " MiB").onlyIf(cfg.secrets == referenceSecrets))
	return t.rows
}

func (t *table) add(measure string, size int, value float64, result string, goal target) {
	r := row{Measure: measure, Size: size, Result: result, Value: value, Target: goal.text}
	if goal.met != nil {
		r.Met = new(goal.met(value))
	}
	t.rows = append(t.rows, r)
}

func (t *table) ratio(measure string, size int, ours, base series, baseName string, goal target) {
	if a, b := t.samples[ours][size], t.samples[base][size]; a != nil && b != nil {
		ratio := median(a) / median(b)
		t.add(measure, size, ratio, fmt.Sprintf("%.3f s, %.2fx the %s's %.3f s", median(a), ratio, baseName, median(b)), goal)
	}
}

// worst reports the highest count: one stray write in any run is one too many.
func (t *table) worst(measure string, size int, name series, goal target) {
	if counts := t.samples[name][size]; counts != nil {
		t.add(measure, size, slices.Max(counts), fmt.Sprintf("%.0f", slices.Max(counts)), goal)
	}
}

func (t *table) memory(measure string, size int, name series, goal target) {
	if peaks := t.samples[name][size]; peaks != nil {
		t.add(measure, size, median(peaks), fmt.Sprintf("%.1f MiB", median(peaks)), goal)
	}
}

func (t *table) scaling(measure string, size int, name series) {
	if large, small := t.samples[name][size], t.samples[name][referenceProjects]; large != nil && small != nil {
		ratio := (median(large) / float64(size)) / (median(small) / referenceProjects)
		t.add(measure+" for each project", size, ratio, fmt.Sprintf("%.2fx that at %d", ratio, referenceProjects), atMost(1.3, "x"))
	}
}
