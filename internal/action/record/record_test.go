package record

import (
	"fmt"
	"testing"
)

func TestAFoldKeepsItsFormat(t *testing.T) {
	s := SourceState{Objects: map[string]ObjectState{"a": {Digest: "one"}, "b": {Digest: ignored}, "c": {Digest: "two", deleted: true}}}
	if got, want := encode(s.fold()), `{"folded":"iHHdz1piDQoK","count":2}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestSourcesThatAreCarriedOverDoNotPileUp(t *testing.T) {
	var old Record
	for i := range 2 * maxSources {
		current := fmt.Sprint("generated-", i)
		next := Record{Sources: map[string]SourceState{current: {Count: 1}}}
		next.carryOver(old)
		if len(next.Sources) != min(i+1, maxSources) || next.Sources[current].Count != 1 {
			t.Fatalf("after %d references it has %d sources, and of the latest %+v", i+1, len(next.Sources), next.Sources[current])
		}
		old = next
	}
}
