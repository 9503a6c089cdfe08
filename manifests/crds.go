package manifests

import (
	"bytes"
	"embed"
	"fmt"
	"io"
	"slices"
)

//go:embed crds/projectdefinitions.yaml crds/projectquotas.yaml
var crds embed.FS

// WriteCRDs prints the CRDs with the given plurals, "projectdefinitions" and
// "projectquotas", as a YAML stream. Given no plural, it prints nothing.
func WriteCRDs(w io.Writer, plurals ...string) error {
	var out bytes.Buffer
	for _, plural := range slices.Compact(slices.Sorted(slices.Values(plurals))) {
		crd, err := crds.ReadFile("crds/" + plural + ".yaml")
		if err != nil {
			return fmt.Errorf("no CRD has the plural %q: there are projectdefinitions and projectquotas", plural)
		}
		out.WriteString("---\n")
		out.Write(crd)
	}
	_, err := out.WriteTo(w)
	return err
}
