package controller

import (
	"errors"
	"fmt"
	"testing"

	"knockon.dev/knockon/controller/watch"
	"knockon.dev/knockon/internal/decide"
)

func TestTheReleasedProblemAndTheEnginesAreOne(t *testing.T) {
	if released := Problemf("Missing", "no quota"); NotReady(released).Reason != "Missing" || Unsettled(released) != nil {
		t.Errorf("the engine takes it for %+v", NotReady(released))
	}
	err := fmt.Errorf("rendering: %w", decide.Problemf("Missing", "no quota"))
	if problem, ok := errors.AsType[*Problem](err); !ok || problem.Reason != "Missing" || watch.StateOf(err) != "" {
		t.Errorf("a caller finds %+v", problem)
	}
}
