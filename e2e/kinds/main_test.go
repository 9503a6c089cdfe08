// Package kinds_test runs the operator against kinds that it was not built with: other
// people's CRDs that come late, change version, fail and go away.
package kinds_test

import (
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
