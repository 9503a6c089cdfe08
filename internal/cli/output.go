package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"knockon.dev/knockon/internal/style"
)

// A format is the value of -o.
type format struct {
	name    string
	choices []string
}

// addOutput offers the given formats, the first by default.
func addOutput(cmd *cobra.Command, choices ...string) *format {
	f := &format{name: choices[0], choices: choices}
	cmd.Flags().VarP(f, "output", "o", "`FORMAT` is one of "+strings.Join(choices, ", "))
	return f
}

func (f *format) String() string { return f.name }
func (f *format) Type() string   { return "string" }

func (f *format) Set(name string) error {
	if !slices.Contains(f.choices, name) {
		return fmt.Errorf("want one of %s", strings.Join(f.choices, ", "))
	}
	f.name = name
	return nil
}

func writeJSON(out io.Writer, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

func painterFor(out io.Writer) style.Painter {
	return style.Painter(isTerminal(out) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb")
}
