package why

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"knockon.dev/knockon/internal/decide"
)

// A Node is one object of the tree. The root has both lists; each other node
// goes on in the direction in which it was reached.
type Node struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	Status

	// Child and Fields describe the link to the node above: the dependent of the
	// two is the other's child, or follows these fields of it.
	Child  bool     `json:"child,omitempty"`
	Fields []string `json:"fields,omitempty"`
	// Purposes say why one of the two reads the other. "child" without Child marks somebody else's object in a child's place.
	Purposes []decide.Purpose `json:"purposes,omitempty"`

	DependsOn  []*Node `json:"dependsOn,omitempty"`
	Dependents []*Node `json:"dependents,omitempty"`

	// troubled says that the node or one beneath it has a problem.
	troubled bool
	// more, if not 0, makes the node a stand-in for so many that were folded away.
	more int
}

// A direction is one of the two ways to walk from the root.
type direction struct {
	title string
	links func(*vertex) map[*vertex]*link
	nodes func(*Node) *[]*Node
}

var (
	upstream   = direction{"depends on", func(v *vertex) map[*vertex]*link { return v.dependsOn }, func(n *Node) *[]*Node { return &n.DependsOn }}
	downstream = direction{"depended on by", func(v *vertex) map[*vertex]*link { return v.dependents }, func(n *Node) *[]*Node { return &n.Dependents }}
	directions = []direction{upstream, downstream}
)

func (g *graph) tree(id decide.ID) *Node {
	v := g.vertex(id)
	root := v.node()
	for _, d := range directions {
		*d.nodes(root) = d.grow(v, sets.New(v))
	}
	return root
}

func (v *vertex) node() *Node {
	return &Node{Group: v.id.Group, Kind: v.id.Kind, Namespace: v.id.Key.Namespace, Name: v.id.Key.Name, Status: v.status()}
}

// grow returns the nodes next to v, problems first. An object that is reached
// twice is followed only once, which also ends every cycle.
func (d direction) grow(v *vertex, reached sets.Set[*vertex]) []*Node {
	next := slices.SortedFunc(maps.Keys(d.links(v)), func(a, b *vertex) int {
		return cmp.Or(cmp.Compare(a.id.String(), b.id.String()), cmp.Compare(a.id.Key.String(), b.id.Key.String()))
	})
	fresh := sets.New(next...).Difference(reached)
	reached.Insert(next...)

	nodes := make([]*Node, len(next))
	for i, other := range next {
		n, l := other.node(), d.links(v)[other]
		n.Child, n.Fields, n.Purposes = l.child, outermost(sets.List(l.fields)), sets.List(l.purposes)
		if fresh.Has(other) {
			*d.nodes(n) = d.grow(other, reached)
		}
		n.troubled = n.Problem || slices.ContainsFunc(*d.nodes(n), isTroubled)
		nodes[i] = n
	}
	slices.SortStableFunc(nodes, func(a, b *Node) int { return a.rank() - b.rank() })
	return nodes
}

func isTroubled(n *Node) bool { return n.troubled }

func (n *Node) rank() int { return slices.Index([]bool{n.Problem, n.troubled, true}, true) }

// outermost drops the fields that lie within another.
func outermost(fields []string) []string {
	return slices.DeleteFunc(slices.Clone(fields), func(field string) bool {
		return slices.ContainsFunc(fields, func(outer string) bool {
			return strings.HasPrefix(field, outer+".") || strings.HasPrefix(field, outer+"[")
		})
	})
}

func (n *Node) title() string {
	if n.Namespace == "" {
		return n.Kind + " " + n.Name
	}
	return n.Kind + " " + n.Namespace + "/" + n.Name
}

const (
	// A healthy list longer than longList is cut to shortList. Healthy branches
	// show only under a list that short, and in which nothing is wrong.
	longList, shortList = 10, 3
	shownProblems       = 20
)

// Folded returns the tree with the ways to its problems, and only samples of long healthy lists.
func (n *Node) Folded() *Node {
	folded := *n
	for _, d := range directions {
		*d.nodes(&folded) = d.fold(*d.nodes(n), true)
	}
	return &folded
}

// fold keeps healthy nodes only if there is room.
func (d direction) fold(nodes []*Node, room bool) []*Node {
	split := slices.IndexFunc(nodes, func(n *Node) bool { return !n.troubled })
	if split < 0 {
		split = len(nodes)
	}
	troubled, healthy := nodes[:split], nodes[split:]
	if !room {
		healthy = nil
	}
	var kept []*Node
	keep := func(nodes []*Node, shown int) {
		for _, n := range nodes[:shown] {
			branch := *n
			*d.nodes(&branch) = d.fold(*d.nodes(n), room && len(troubled) == 0 && len(healthy) <= shortList)
			kept = append(kept, &branch)
		}
		if rest := nodes[shown:]; len(rest) > 0 {
			kept = append(kept, &Node{more: len(rest), troubled: rest[0].troubled})
		}
	}
	keep(troubled, min(len(troubled), shownProblems))
	if len(healthy) > longList {
		keep(healthy, shortList)
	} else {
		keep(healthy, len(healthy))
	}
	return kept
}
