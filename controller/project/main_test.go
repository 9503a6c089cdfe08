package project

import (
	"flag"
	"log"
	"testing"
)

func TestMain(m *testing.M) {
	// A default that -rapid.seed overrides.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		log.Fatal(err)
	}
	m.Run()
}
