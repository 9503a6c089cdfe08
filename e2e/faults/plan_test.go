package faults

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

const (
	faultsPerRound = 4
	// faultsPerDisruption bounds the share of the faults that take long to recover from.
	faultsPerDisruption = 6
)

// A round is the faults that overlap between two checkpoints.
type round struct {
	faults   []*faultKind
	replicas int
}

func (r round) String() string {
	var names []string
	for _, k := range r.faults {
		names = append(names, k.name)
	}
	return strings.Join(names, " + ")
}

// plan deals every kind once, and more by weight up to count. One operator plays the
// earlier rounds, and an elected pair the later ones.
func plan(random *rand.Rand, kinds []*faultKind, count int) []round {
	var disruptions, others []*faultKind
	deal := func(kind *faultKind) {
		if kind.disrupts {
			disruptions = append(disruptions, kind)
		} else {
			others = append(others, kind)
		}
	}
	for _, kind := range kinds {
		deal(kind)
	}
	for len(disruptions)+len(others) < count {
		if kind := weighted(random, kinds, func(k *faultKind) int { return k.weight }); !kind.disrupts || len(disruptions) < count/faultsPerDisruption {
			deal(kind)
		}
	}

	// Some rounds have no disruption, as after one everything is reconciled again anyway.
	rounds := make([]round, max(len(disruptions)+1, count/faultsPerRound))
	for i, kind := range disruptions {
		rounds[i] = round{faults: []*faultKind{kind}, replicas: kind.replicas}
	}
	random.Shuffle(len(others), func(i, j int) { others[i], others[j] = others[j], others[i] })
	for _, kind := range others {
		random.Shuffle(len(rounds), func(i, j int) { rounds[i], rounds[j] = rounds[j], rounds[i] })
		slices.SortStableFunc(rounds, func(a, b round) int { return cmp.Compare(len(a.faults), len(b.faults)) })
		i := slices.IndexFunc(rounds, func(r round) bool { return !slices.Contains(r.faults, kind) })
		if i < 0 {
			i, rounds = len(rounds), append(rounds, round{})
		}
		rounds[i].faults = append(rounds[i].faults, kind)
	}
	for i := range rounds {
		rounds[i].replicas = cmp.Or(rounds[i].replicas, 1+random.IntN(2))
	}
	slices.SortStableFunc(rounds, func(a, b round) int { return cmp.Compare(a.replicas, b.replicas) })
	return rounds
}

func weighted[T any](random *rand.Rand, items []T, weight func(T) int) T {
	var tickets []T
	for _, item := range items {
		tickets = append(tickets, slices.Repeat([]T{item}, weight(item))...)
	}
	return pick(random, tickets)
}

func pick[T any](random *rand.Rand, items []T) T { return items[random.IntN(len(items))] }

// some returns about half of the items.
func some[T any](random *rand.Rand, items ...T) []T {
	return slices.DeleteFunc(slices.Clone(items), func(T) bool { return random.IntN(2) == 0 })
}

func TestEveryPlanHasEveryKindAndAllItsFaults(t *testing.T) {
	for seed := range uint64(200) {
		count := int(seed) + 1
		var dealt []*faultKind
		for _, round := range plan(rand.New(rand.NewPCG(seed, 0)), faultKinds, count) {
			dealt = append(dealt, round.faults...)
			for _, k := range round.faults {
				if k.replicas != 0 && k.replicas != round.replicas {
					t.Errorf("seed %d: %s is played with %d replicas", seed, k.name, round.replicas)
				}
			}
		}
		if want := max(count, len(faultKinds)); len(dealt) != want {
			t.Errorf("seed %d: %d faults, want %d", seed, len(dealt), want)
		}
		for _, k := range faultKinds {
			if !slices.Contains(dealt, k) {
				t.Errorf("seed %d: no %s", seed, k.name)
			}
		}
	}
}
