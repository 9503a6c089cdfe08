// Command bench measures Knockon on a real control plane, beside a bare client that does
// the same writes in the same run. It prints a table, and saves it as JSON.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"knockon.dev/knockon/e2e/harness"
)

// The measures that -measures chooses among.
const (
	measureProvision = "provision"
	measureEdit      = "edit"
	measureDirect    = "direct"
	measureRest      = "rest"
	measureMemory    = "memory"
	measureSecrets   = "secrets"
)

// operatorWorkers is the default of its --workers, which the floor gets too.
const operatorWorkers = 32

var allMeasures = []string{measureProvision, measureEdit, measureDirect, measureRest, measureMemory, measureSecrets}

type config struct {
	sizes         []int
	runs          int
	largeRuns     int
	secrets       int
	workers       int
	measures      []string
	operatorFlags []string
	outDir        string
}

func (c config) wants(measures ...string) bool {
	return slices.ContainsFunc(measures, func(m string) bool { return slices.Contains(c.measures, m) })
}

func main() {
	cfg, err := parseFlags()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = run(ctx, cfg)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseFlags() (config, error) {
	var cfg config
	sizes := flag.String("projects", "100,1000,10000", "numbers of projects; the targets are for 1000")
	measures := flag.String("measures", strings.Join(allMeasures, ","), "what to measure")
	operatorFlags := flag.String("operator-flags", "", "more flags for the operator, such as --groups=none; match --workers with -floor-workers")
	flag.IntVar(&cfg.runs, "runs", 3, "runs to take each median from")
	flag.IntVar(&cfg.largeRuns, "large-runs", 3, "the same above 1000 projects, where a run takes minutes")
	flag.IntVar(&cfg.secrets, "secrets", referenceSecrets, "unrelated Secrets and ConfigMaps, half of each, for the secrets measure")
	flag.IntVar(&cfg.workers, "floor-workers", operatorWorkers, "requests that the bare client has in flight")
	flag.StringVar(&cfg.outDir, "out", "bin/bench", "folder for results.json")
	flag.Parse()

	for text := range strings.SplitSeq(*sizes, ",") {
		size, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil || size < 1 {
			return cfg, fmt.Errorf("-projects: %q is not a positive number", text)
		}
		cfg.sizes = append(cfg.sizes, size)
	}
	slices.Sort(cfg.sizes)
	cfg.sizes = slices.Compact(cfg.sizes)
	cfg.measures = strings.Split(*measures, ",")
	for _, measure := range cfg.measures {
		if !slices.Contains(allMeasures, measure) {
			return cfg, fmt.Errorf("-measures: %q is none of %s", measure, strings.Join(allMeasures, ", "))
		}
	}
	cfg.operatorFlags = append([]string{"--log-level=info"}, strings.Fields(*operatorFlags)...)
	switch {
	case cfg.runs < 1 || cfg.largeRuns < 1 || cfg.secrets < 1 || cfg.workers < 1:
		return cfg, errors.New("-runs, -large-runs, -secrets and -floor-workers must be positive")
	case flag.NArg() > 0:
		return cfg, fmt.Errorf("unexpected argument %q", flag.Arg(0))
	case os.Getenv("KNOCKON_E2E_KUBECONFIG") != "":
		return cfg, errors.New("each run needs a fresh cluster: unset KNOCKON_E2E_KUBECONFIG")
	}
	return cfg, nil
}

// bench is the state of one invocation.
type bench struct {
	config
	progress    *progress
	samples     samples
	kubeVersion string
	// firstProject is the objects of one project, as the first trial left them.
	firstProject string
}

// trial is work that needs a cluster of its own.
type trial struct {
	title string
	size  int
	run   func(ctx context.Context, cluster *harness.Cluster, size int) error
}

func run(ctx context.Context, cfg config) error {
	b := &bench{config: cfg, progress: newProgress(os.Stderr), samples: samples{}}
	trials := b.plan()
	var err error
	for i, t := range trials {
		b.progress.begin(fmt.Sprintf("[%d/%d] %s", i+1, len(trials), t.title))
		if err = b.runTrial(ctx, t); err != nil {
			err = fmt.Errorf("%s: %w", t.title, err)
			break
		}
	}
	b.progress.clear()
	if len(b.samples) == 0 {
		return err
	}
	// What was measured before a failure is still worth having.
	result := newReport(cfg, b.kubeVersion, b.samples)
	return errors.Join(err, result.printTable(os.Stdout), result.save(cfg.outDir))
}

// plan alternates the floors and the operator, so that a drift in the machine's speed hits all.
func (b *bench) plan() []trial {
	var trials []trial
	for _, size := range b.sizes {
		runs := b.runs
		if size > referenceProjects {
			runs = b.largeRuns
		}
		for range runs {
			for _, f := range b.floors(size) {
				if b.wants(measureProvision) || b.wants(measureEdit) && f.edits != "" {
					trials = append(trials, b.floorTrial(f, size))
				}
			}
			if b.wants(measureProvision, measureEdit, measureDirect, measureRest, measureMemory) {
				trials = append(trials, trial{fmt.Sprintf("Knockon, %d projects", size), size, b.runOperator})
			}
		}
	}
	if b.wants(measureSecrets) {
		trials = append(trials, trial{fmt.Sprintf("Knockon, %d Secrets and ConfigMaps", b.secrets), b.secrets, b.runSecrets})
	}
	return trials
}

func (b *bench) runTrial(ctx context.Context, t trial) error {
	b.progress.step("starting a cluster")
	cluster, err := harness.Start(ctx, harness.Options{Logf: b.progress.step})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	if b.kubeVersion, err = cluster.Version(); err == nil {
		err = t.run(ctx, cluster, t.size)
	}
	cancel() // ends the watches before their server
	return errors.Join(err, cluster.Stop())
}
