package main

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// Another test keeps that page true to the flags.
func TestTheFloorHasAsManyWorkersAsTheOperator(t *testing.T) {
	page, err := os.ReadFile("../../docs/flags.md")
	if err != nil {
		t.Fatal(err)
	}
	if row := fmt.Sprintf("| `--workers int` | `%d` |", operatorWorkers); !strings.Contains(string(page), row) {
		t.Errorf("docs/flags.md has no row %s; set operatorWorkers to the operator's default", row)
	}
}
