package why

import (
	"fmt"
	"strings"

	"knockon.dev/knockon/internal/decide"
	"knockon.dev/knockon/internal/style"
)

// Text draws the tree for a terminal.
func (n *Node) Text(painter style.Painter) string {
	p := &textPrinter{Painter: painter}
	p.node(n, "", "", direction{})
	for _, d := range directions {
		if nodes := *d.nodes(n); len(nodes) > 0 {
			fmt.Fprintf(p, "\n%s\n", p.Paint(style.Bold, d.title))
			p.branches(nodes, "", d)
		}
	}
	return p.String()
}

type textPrinter struct {
	style.Painter
	strings.Builder
}

func (p *textPrinter) branches(nodes []*Node, indent string, d direction) {
	for i, n := range nodes {
		twig, below := "├─ ", "│  "
		if i == len(nodes)-1 {
			twig, below = "└─ ", "   "
		}
		p.node(n, indent+twig, indent+below, d)
		p.branches(*d.nodes(n), indent+below, d)
	}
}

func (p *textPrinter) node(n *Node, first, rest string, d direction) {
	if n.more > 0 {
		fmt.Fprintln(p, first+p.Paint(style.Faint, n.foldNote()+" (--all lists them)"))
		return
	}
	mark, colour := "✓", style.Green
	if n.Problem {
		mark, colour = "✗", style.Red
	} else if n.State == stateMissing || n.State == stateNoMatch {
		mark, colour = "·", style.Faint
	}
	line := p.Paint(colour, mark) + " " + style.Line(n.title())
	if n.State != stateExists {
		line += "  " + p.Paint(colour, style.Line(n.State))
	}
	if label := n.linkLabel(d); label != "" {
		line += "  " + p.Paint(style.Faint, "("+style.Line(label)+")")
	}
	fmt.Fprintln(p, first+line)
	if n.Message != "" {
		fmt.Fprintln(p, rest+"  "+style.Line(n.Message))
	}
}

func (n *Node) linkLabel(d direction) string {
	switch {
	case n.Child && d.title == upstream.title:
		return "owner"
	case n.Child:
		return "child"
	}
	var purposes []string
	for _, purpose := range n.Purposes {
		if purpose == decide.Child {
			purpose = "in a child's place"
		}
		purposes = append(purposes, string(purpose))
	}
	if len(n.Fields) == 0 {
		return strings.Join(purposes, ", ")
	}
	return strings.Join(purposes, ", ") + ": " + style.Fold(n.Fields, 4)
}

func (n *Node) foldNote() string {
	if n.troubled {
		return fmt.Sprintf("%d more with problems", n.more)
	}
	return fmt.Sprintf("%d more, all healthy", n.more)
}

// Mermaid draws the tree as a flowchart, in which an arrow is the way that a change travels.
func (n *Node) Mermaid() string {
	p := &mermaidPrinter{ids: map[string]string{}, drawn: map[string]bool{}}
	p.WriteString("flowchart LR\n")
	root := p.box(n)
	for _, d := range directions {
		p.arrows(root, *d.nodes(n), d)
	}
	p.WriteString("  classDef problem stroke:#d33,stroke-width:3px\n")
	return p.String()
}

type mermaidPrinter struct {
	strings.Builder
	ids   map[string]string
	drawn map[string]bool
}

func (p *mermaidPrinter) arrows(from string, nodes []*Node, d direction) {
	for _, n := range nodes {
		id := p.box(n)
		source, dependent := from, id
		if d.title == upstream.title {
			source, dependent = id, from
		}
		arrow := "-->"
		if label := n.linkLabel(downstream); label != "" {
			arrow += `|"` + mermaidText(label) + `"|`
		}
		if line := fmt.Sprintf("  %s %s %s\n", source, arrow, dependent); !p.drawn[line] {
			p.drawn[line] = true
			p.WriteString(line)
		}
		p.arrows(id, *d.nodes(n), d)
	}
}

// box declares a node the first time that it is met, and returns its identifier.
func (p *mermaidPrinter) box(n *Node) string {
	id := fmt.Sprint("n", len(p.ids))
	key, label := n.Group+" "+n.title(), mermaidText(n.title())+"<br>"+mermaidText(n.State)
	if n.more > 0 {
		key, label = id, n.foldNote()
	}
	if known, met := p.ids[key]; met {
		return known
	}
	p.ids[key] = id
	class := ""
	if n.Problem {
		class = ":::problem"
	}
	fmt.Fprintf(p, "  %s[\"%s\"]%s\n", id, label, class)
	return id
}

var mermaidEscapes = strings.NewReplacer(`#`, "#35;", `"`, "#quot;", `<`, "#lt;", `>`, "#gt;", `&`, "#amp;", "`", "#96;", `|`, "#124;")

func mermaidText(text string) string { return mermaidEscapes.Replace(style.Line(text)) }
