package harness

import (
	"bytes"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// Metrics is one scrape of /metrics.
type Metrics struct {
	Text    string
	Samples model.Vector // a histogram appears as its _bucket, _sum and _count
}

func parseMetrics(text []byte) (Metrics, error) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	if err != nil {
		return Metrics{}, err
	}
	metrics := Metrics{Text: string(text)}
	for _, family := range families {
		samples, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, family)
		if err != nil {
			return Metrics{}, err
		}
		metrics.Samples = append(metrics.Samples, samples...)
	}
	return metrics, nil
}

// Find returns the samples of a metric that have all these labels, each given as "key=value".
func (m Metrics) Find(name string, labels ...string) model.Vector {
	var found model.Vector
	for _, sample := range m.Samples {
		matches := string(sample.Metric[model.MetricNameLabel]) == name
		for _, label := range labels {
			key, value, _ := strings.Cut(label, "=")
			matches = matches && string(sample.Metric[model.LabelName(key)]) == value
		}
		if matches {
			found = append(found, sample)
		}
	}
	return found
}

// Sum adds up what Find returns.
func (m Metrics) Sum(name string, labels ...string) float64 {
	var sum float64
	for _, sample := range m.Find(name, labels...) {
		sum += float64(sample.Value)
	}
	return sum
}

// backlog counts the keys that are queued or being worked on.
func (m Metrics) backlog() float64 {
	return m.Sum("knockon_queue_depth") + m.Sum("knockon_reconciles_in_flight")
}

// progress rises with every reconcile and every write.
func (m Metrics) progress() float64 {
	progress := m.Sum("knockon_reconciles_total")
	for _, sample := range m.Find("knockon_api_requests_total") {
		switch strings.ToLower(string(sample.Metric["verb"])) {
		case "get", "list", "watch":
		default:
			progress += float64(sample.Value)
		}
	}
	return progress
}
