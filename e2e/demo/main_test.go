package main

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestTheDemoShowsTheEditArriving(t *testing.T) {
	if testing.Short() {
		t.Skip("needs a cluster")
	}
	if os.Getenv("KNOCKON_E2E_KUBECONFIG") != "" {
		t.Skip("the demo would leave its projects in a cluster that is not its own")
	}
	var out strings.Builder
	if err := (&demo{out: &out}).run(t.Context()); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	before, after := `atlas +10 +2\nbeacon +10 +2\ncomet +10 +8\ndepot +200 +32\n`, `atlas +40 +2\nbeacon +40 +2\ncomet +40 +8\ndepot +200 +32\n`
	if !regexp.MustCompile(`(?s)` + before + `.*` + after + `.* 0 reads .*patch atlas/resourcequotas/default`).MatchString(out.String()) {
		t.Errorf("want the limits before and after the edit, and its cost, got:\n%s", &out)
	}
}
