// Package faults is the seeded fault suite. It holds only tests.
//
// A run is a series of rounds. In each, random edits go on under a few overlapping faults.
// Then the faults end, and the cluster must come to rest in the state that a model
// predicts. The model knows only the edits, and imports nothing of the product. It judges
// every round, since a later restart would mend what an earlier round lost.
//
//	KNOCKON_SOAK=1   the long form
//	KNOCKON_SEED     the seed; by default 1, and for a soak a new one, which is printed
//	KNOCKON_FAULTS   the number of faults; every kind comes at least once
//
// A seed fixes the edits, the faults and their order, but not how the processes interleave.
// "go test -artifacts" keeps the operators' logs.
package faults
