// Package style is how the commands show text on a terminal.
package style

import (
	"strconv"
	"strings"
	"unicode"
)

// A Colour is an ANSI code. The zero value leaves text plain.
type Colour string

// The few colours that read well on light and dark backgrounds.
const (
	Bold   Colour = "1"
	Faint  Colour = "2"
	Red    Colour = "31"
	Green  Colour = "32"
	Yellow Colour = "33"
)

// A Painter colours text if it is true.
type Painter bool

// Paint returns text in the given colour.
func (on Painter) Paint(colour Colour, text string) string {
	if !bool(on) || colour == "" || text == "" {
		return text
	}
	return "\x1b[" + string(colour) + "m" + text + "\x1b[0m"
}

// Line spells out the control characters in text from a cluster, so that it
// stays on its line and cannot drive the terminal.
func Line(text string) string {
	var line strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			line.WriteRune(r)
		} else {
			line.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return line.String()
}

// Fold joins the first items of a list, and counts the rest.
func Fold(items []string, shown int) string {
	if len(items) <= shown+1 {
		return strings.Join(items, ", ")
	}
	return strings.Join(items[:shown], ", ") + " and " + strconv.Itoa(len(items)-shown) + " more"
}
