package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"text/tabwriter"
)

// report is the outcome, with what it takes to compare it with another.
type report struct {
	Machine       string   `json:"machine"`
	Go            string   `json:"go"`
	Kubernetes    string   `json:"kubernetes"`
	OperatorFlags []string `json:"operatorFlags"`
	FloorWorkers  int      `json:"floorWorkers"`
	Runs          int      `json:"runs"`
	LargeRuns     int      `json:"largeRuns"`
	Rows          []row    `json:"rows"`
	Samples       samples  `json:"samples"`
}

func newReport(cfg config, kubeVersion string, s samples) report {
	return report{
		Machine: describeMachine(), Go: runtime.Version(), Kubernetes: kubeVersion,
		OperatorFlags: cfg.operatorFlags, FloorWorkers: cfg.workers,
		Runs: cfg.runs, LargeRuns: cfg.largeRuns, Rows: summarize(cfg, s), Samples: s,
	}
}

func describeMachine() string {
	machine := fmt.Sprintf("%s/%s, %d cores", runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	info, _ := os.ReadFile("/proc/cpuinfo") // only Linux has it
	if model := regexp.MustCompile(`model name\s*: (.+)`).FindSubmatch(info); model != nil {
		machine += " of " + string(model[1])
	}
	return machine
}

func (r report) printTable(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "MEASURE\tSIZE\tRESULT\tTARGET")
	for _, row := range r.Rows {
		verdict := "-"
		if row.Met != nil {
			verdict = row.Target + ": MISSED"
			if *row.Met {
				verdict = row.Target + ": met"
			}
		}
		fmt.Fprintf(table, "%s\t%d\t%s\t%s\n", row.Measure, row.Size, row.Result, verdict)
	}
	fmt.Fprintf(table, "\nRuns: %d (%d above 1000 projects), with %d edits in each. Times and memory are medians; counts are the highest seen.\n", r.Runs, r.LargeRuns, editsPerRun)
	fmt.Fprintf(table, "The floor is a bare client with %d workers; a reporting one also writes each definition's status.\n", r.FloorWorkers)
	fmt.Fprintf(table, "Kubernetes %s, %s, %s.\n", r.Kubernetes, r.Go, r.Machine)
	return table.Flush()
}

func (r report) save(dir string) error {
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "results.json"), append(data, '\n'), 0o644); err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "Saved results.json in", dir)
	return nil
}
