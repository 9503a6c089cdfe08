package project

import (
	"maps"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"pgregory.net/rapid"
)

const ownGroup = "atlas-admin"

func someOf[T comparable](t *rapid.T, label string, pool ...T) []T {
	return rapid.SliceOfDistinct(rapid.SampledFrom(pool), rapid.ID[T]).Draw(t, label)
}

// letIn returns the users and foreign groups that subjects let in, while our Group holds members.
func letIn(subjects []subject, members []string) sets.Set[string] {
	in := sets.New[string]()
	for _, s := range subjects {
		switch {
		case s == groupSubject(ownGroup):
			in.Insert(members...)
		case s.kind == "Group":
			in.Insert("@" + s.name)
		default:
			in.Insert(s.user())
		}
	}
	return in
}

// An accessCase is a level, and the state in which a pass may find it.
type accessCase struct {
	level
	current []subject
	group   groupUse
	listed  sets.Set[string]
}

func drawAccessCase(t *rapid.T) accessCase {
	users := []string{"ann", "bob", "cy", "system:serviceaccount:ci:deployer"}
	c := accessCase{
		level: level{users: someOf(t, "users", users...), groups: someOf(t, "groups", "ops", "ann")},
		group: groupUse{name: ownGroup, known: true, held: someOf(t, "held", users...), usable: rapid.Bool().Draw(t, "written")},
		current: someOf(t, "current", userSubject("ann"), userSubject("bob"), userSubject("ops"), groupSubject("ops"), groupSubject("ann"),
			groupSubject(ownGroup), subject{kind: "ServiceAccount", namespace: "ci", name: "deployer"}),
	}
	c.listed = sets.New(c.users...)
	for _, group := range c.groups {
		c.listed.Insert("@" + group)
	}
	return c
}

func TestGrantingLetsInExactlyWhoIsListed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := drawAccessCase(t)
		members := c.group.held
		if c.group.usable {
			members = slices.DeleteFunc(slices.Clone(c.users), func(user string) bool { return !FitsGroup(user) })
		}
		if got := letIn(c.granted(c.group), members); !got.Equal(c.listed) {
			t.Fatalf("let in %v, want %v", sets.List(got), sets.List(c.listed))
		}
	})
}

func TestRevokingKeepsExactlyWhoWasInAndIsListed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := drawAccessCase(t)
		members := c.group.held
		if c.group.usable {
			members = sets.List(sets.New(members...).Intersection(c.listed))
		}
		remaining := c.remaining(c.group, c.current)
		want := letIn(c.current, c.group.held).Intersection(c.listed)
		if got := letIn(remaining, members); !got.Equal(want) {
			t.Fatalf("let in %v, want %v", sets.List(got), sets.List(want))
		}
		if again := c.remaining(c.group, remaining); !slices.Equal(again, remaining) {
			t.Fatalf("a second pass turns %v into %v", remaining, again)
		}
	})
}

func TestSubjectsReadBackAsWritten(t *testing.T) {
	want := []subject{userSubject("ann"), groupSubject("ops"), {kind: "ServiceAccount", namespace: "ci", name: "deployer"}}
	list := subjectList(want)
	if got := subjectsOf(&unstructured.Unstructured{Object: map[string]any{"subjects": list}}); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	// The server refuses an API group on a ServiceAccount.
	if keys := slices.Sorted(maps.Keys(list[2].(map[string]any))); !slices.Equal(keys, []string{"kind", "name", "namespace"}) {
		t.Errorf("a ServiceAccount has the keys %v", keys)
	}
}
