package main

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"slices"
)

// The geometry of one panel, in pixels.
const (
	panelWidth, panelHeight = 420, 330
	plotLeft, plotRight     = 64, 390
	plotTop, plotBottom     = 44, 280
)

// plot draws time against projects on logarithmic axes, as SVG.
func plot(s samples) []byte {
	var svg bytes.Buffer
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" width="%[1]d" height="%[2]d" font-family="sans-serif" font-size="12">`+"\n",
		2*panelWidth, panelHeight)
	fmt.Fprintln(&svg, `<title>Time against projects, for Knockon and for a bare client</title>`)
	fmt.Fprintln(&svg, `<rect width="100%" height="100%" fill="white"/>`)
	drawPanel(&svg, 0, "Quota edit to the last ResourceQuota", s[editSeconds], s[floorEditSeconds])
	drawPanel(&svg, panelWidth, "Provisioning", s[provisionSeconds], s[floorProvisionSeconds])
	fmt.Fprintln(&svg, "</svg>")
	return svg.Bytes()
}

func drawPanel(svg *bytes.Buffer, offset int, title string, ours, floor map[int][]float64) {
	var sizes, times []float64
	for _, line := range []map[int][]float64{ours, floor} {
		for size, values := range line {
			sizes, times = append(sizes, float64(size)), append(times, median(values))
		}
	}
	if len(sizes) == 0 {
		return
	}
	x, y := newAxis(sizes, plotLeft, plotRight), newAxis(times, plotBottom, plotTop)

	fmt.Fprintf(svg, `<g transform="translate(%d)">`+"\n", offset)
	fmt.Fprintf(svg, `<text x="%d" y="24" font-size="14" font-weight="bold">%s</text>`+"\n", plotLeft, title)
	fmt.Fprintf(svg, `<text x="%d" y="%d" text-anchor="middle">projects</text>`+"\n", (plotLeft+plotRight)/2, plotBottom+38)
	for _, tick := range x.ticks() {
		fmt.Fprintf(svg, `<path d="M%.1f %dV%d" stroke="#ddd"/><text x="%.1[1]f" y="%[4]d" text-anchor="middle">%.0f</text>`+"\n",
			x.at(tick), plotTop, plotBottom, plotBottom+18, tick)
	}
	for _, tick := range y.ticks() {
		fmt.Fprintf(svg, `<path d="M%d %.1fH%d" stroke="#ddd"/><text x="%d" y="%.1f" text-anchor="end">%g s</text>`+"\n",
			plotLeft, y.at(tick), plotRight, plotLeft-8, y.at(tick)+4, tick)
	}
	for i, line := range []struct {
		name, colour, dashes string
		values               map[int][]float64
	}{
		{"Knockon", "#1f6feb", "none", ours},
		{"bare client", "#6e7781", "5 4", floor},
	} {
		var points bytes.Buffer
		for _, size := range slices.Sorted(maps.Keys(line.values)) {
			px, py := x.at(float64(size)), y.at(median(line.values[size]))
			fmt.Fprintf(&points, "%.1f,%.1f ", px, py)
			fmt.Fprintf(svg, `<circle cx="%.1f" cy="%.1f" r="3.5" fill="%s"/>`+"\n", px, py, line.colour)
		}
		stroke := fmt.Sprintf(`fill="none" stroke="%s" stroke-width="2" stroke-dasharray="%s"`, line.colour, line.dashes)
		legendY := plotTop + 16 + 18*i
		fmt.Fprintf(svg, `<polyline points="%s" %s/>`+"\n", &points, stroke)
		fmt.Fprintf(svg, `<path d="M%d %dh24" %s/><text x="%d" y="%d">%s</text>`+"\n", plotLeft+10, legendY, stroke, plotLeft+40, legendY+4, line.name)
	}
	fmt.Fprintln(svg, "</g>")
}

// axis maps the powers of ten from low to high onto pixels.
type axis struct {
	low, high int
	from, to  float64
}

func newAxis(values []float64, from, to float64) axis {
	const slack = 1e-9 // Log10(1000) is a hair under 3
	low := int(math.Floor(math.Log10(slices.Min(values)) + slack))
	high := int(math.Ceil(math.Log10(slices.Max(values)) - slack))
	return axis{low: low, high: max(high, low+1), from: from, to: to}
}

func (a axis) at(value float64) float64 {
	return a.from + (a.to-a.from)*(math.Log10(value)-float64(a.low))/float64(a.high-a.low)
}

func (a axis) ticks() []float64 {
	var ticks []float64
	for power := a.low; power <= a.high; power++ {
		ticks = append(ticks, math.Pow10(power))
	}
	return ticks
}
