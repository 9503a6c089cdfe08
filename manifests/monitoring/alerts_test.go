package monitoring_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/yaml"

	"knockon.dev/knockon/controller/metrics"
)

type alert struct {
	Alert, Expr string
	Annotations map[string]string
}

func alerts(t *testing.T) (all []alert) {
	t.Helper()
	var file struct {
		Spec struct{ Groups []struct{ Rules []alert } }
	}
	data, err := os.ReadFile("alerts.yaml")
	if err == nil {
		err = yaml.Unmarshal(data, &file)
	}
	for _, group := range file.Spec.Groups {
		all = append(all, group.Rules...)
	}
	if err != nil || len(all) == 0 {
		t.Fatalf("%d alerts, error %v", len(all), err)
	}
	return all
}

// declaredLabels returns the labels of each metric of the operator, sampled or not.
func declaredLabels() map[string][]string {
	m := metrics.New()
	m.ReportWatches(nil) // describing its metric reads no watch
	descriptions := make(chan *prometheus.Desc)
	go func() {
		m.Registry.Describe(descriptions)
		close(descriptions)
	}()

	shape := regexp.MustCompile(`fqName: "(\w+)".*variableLabels: \{(.*?)\}`)
	declared := map[string][]string{}
	for description := range descriptions {
		if match := shape.FindStringSubmatch(description.String()); match != nil {
			declared[match[1]] = strings.Split(match[2], ",")
		}
	}
	return declared
}

// captures returns the words in the first group of each match.
func captures(pattern, text string) (words []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		words = append(words, strings.Split(match[1], ", ")...)
	}
	return words
}

func TestAlertsUseMetricsAndLabelsThatExist(t *testing.T) {
	declared := declaredLabels()
	for _, a := range alerts(t) {
		t.Run(a.Alert, func(t *testing.T) {
			available := []string{"namespace", "job"} // added by the scrape
			used := captures(`(knockon_\w+)`, a.Expr)
			if len(used) == 0 {
				t.Error("the expression reads none of our metrics")
			}
			for _, name := range used {
				labels, ok := declared[name]
				if !ok {
					t.Errorf("there is no metric %s", name)
				}
				available = append(available, labels...)
			}

			kept := captures(`by \((.*?)\)`, a.Expr)
			for _, label := range slices.Concat(kept, captures(`(\w+)!?="`, a.Expr)) {
				if !slices.Contains(available, label) {
					t.Errorf("%s has no label %s", used, label)
				}
			}
			for _, label := range captures(`\$labels\.(\w+)`, a.Annotations["description"]) {
				if !slices.Contains(kept, label) {
					t.Errorf("the description shows the label %s, which the expression drops", label)
				}
			}
		})
	}
}
