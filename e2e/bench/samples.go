package main

import "slices"

// series names one quantity, and ends in its unit.
type series string

const (
	provisionSeconds          series = "provision_seconds"
	floorProvisionSeconds     series = "floor_provision_seconds"
	editSeconds               series = "edit_seconds"
	floorEditSeconds          series = "floor_edit_seconds"
	fewProvisionSeconds       series = "few_workers_floor_provision_seconds"
	fewEditSeconds            series = "few_workers_floor_edit_seconds"
	reportingProvisionSeconds series = "reporting_floor_provision_seconds"
	editRequests              series = "edit_requests"
	editReads                 series = "edit_reads"
	directSeconds             series = "direct_edit_seconds"
	directFanOutSeconds       series = "direct_edit_fan_out_seconds"
	restWrites                series = "rest_writes"
	restartWrites             series = "restart_writes"
	peakMiB                   series = "peak_mib"
	secretsPeakMiB            series = "secrets_peak_mib"
)

// samples holds every value that was measured, by series and size.
type samples map[series]map[int][]float64

func (s samples) add(name series, size int, value float64) {
	if s[name] == nil {
		s[name] = map[int][]float64{}
	}
	s[name][size] = append(s[name][size], value)
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func mebibytes(bytes int64) float64 { return float64(bytes) / (1 << 20) }
