package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"knockon.dev/knockon/controller/project"
	"knockon.dev/knockon/internal/style"
)

// What the text leaves out beyond these counts is in the JSON.
const (
	shownNames = 6
	shownRows  = 20
)

// A row is one line of a table.
type row struct {
	colour style.Colour
	cells  []string
}

type printer struct {
	style.Painter
	strings.Builder
}

// Text returns the plan for people. Projects that change alike share one table.
func (p *Plan) Text(painter style.Painter) string {
	out := &printer{Painter: painter}
	out.table("", p.inputRows())
	for _, group := range p.alike() {
		names := make([]string, len(group))
		for i, project := range group {
			names[i] = project.Name
		}
		if len(group) == 1 {
			out.section("Project "+names[0], group[0].rows(names[0]))
		} else {
			out.section(fmt.Sprintf("%s: %s", countProjects(len(group)), style.Fold(names, shownNames)), group[0].rows(anyProject))
		}
	}
	out.section("Already over the new limit", titled(p.excessRows(), "PROJECT", "RESOURCE", "USED", "LIMIT"))
	out.section("Usage not known, as no quota counts it yet", p.unmeasuredRows())
	out.section("Would not be Ready", titled(p.notReadyRows(), "PROJECT", "REASON", "MESSAGE"))
	fmt.Fprintf(out, "\n%s\n", out.Paint(style.Bold, p.summary()))
	return out.String()
}

func (out *printer) section(title string, rows []row) {
	if len(rows) > 0 {
		fmt.Fprintf(out, "\n%s\n", out.Paint(style.Bold, style.Line(title)))
		out.table("  ", rows)
	}
}

// table aligns first and colours afterwards, as colour codes have no width.
func (out *printer) table(indent string, rows []row) {
	var aligned strings.Builder
	columns := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, r := range rows {
		cells := make([]string, len(r.cells))
		for i, cell := range r.cells {
			cells[i] = style.Line(cell)
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	_ = columns.Flush() // a Builder takes everything
	for i, line := range slices.Collect(strings.Lines(aligned.String())) {
		fmt.Fprintln(out, indent+out.Paint(rows[i].colour, strings.TrimRight(line, " \n")))
	}
}

func (p *Plan) inputRows() []row {
	var rows []row
	idle := 0
	for _, input := range p.Inputs {
		if input.Action == unchanged {
			idle++
		} else {
			rows = append(rows, actionRow(input.Action, input.Kind+" "+input.Name, style.Fold(input.Fields, 2)))
		}
	}
	if rows = folded(rows); idle > 0 {
		rows = append(rows, row{style.Faint, []string{fmt.Sprintf("%d of %d objects in the files unchanged", idle, len(p.Inputs))}})
	}
	return rows
}

// anyProject stands for the project's name in a table that several share.
const anyProject = "<project>"

// alike groups the projects that change, the largest group first.
func (p *Plan) alike() [][]Project {
	var groups [][]Project
	places := map[string]int{}
	for _, project := range p.Projects {
		if !project.changes() {
			continue
		}
		key := fmt.Sprintf("%q", project.rows(anyProject))
		if _, seen := places[key]; !seen {
			places[key], groups = len(groups), append(groups, nil)
		}
		groups[places[key]] = append(groups[places[key]], project)
	}
	slices.SortStableFunc(groups, func(a, b []Project) int { return len(b) - len(a) })
	return groups
}

// rows returns the project's changes, with alias for its name in the names of its objects.
func (p Project) rows(alias string) []row {
	var rows []row
	for _, l := range p.Limits {
		name := strings.TrimSpace(l.Scope + " " + l.Resource)
		if l.Kind == resourceQuotaKind.Name && l.Scope != "" {
			name = fmt.Sprintf("%s (%s)", l.Resource, l.Scope)
		}
		rows = append(rows, row{style.Yellow, []string{"~ limit", name, cmp.Or(l.Old, "none") + " → " + cmp.Or(l.New, "none")}})
	}
	for _, g := range p.Gains {
		rows = append(rows, row{style.Green, g.cells("+ access", "gains")})
	}
	for _, g := range p.Loses {
		rows = append(rows, row{style.Red, g.cells("- access", "loses")})
	}
	for _, o := range p.Objects {
		name := o.Name
		if rest, ours := strings.CutPrefix(name, p.Name); ours && (rest == "" && o.Namespace == "" || strings.HasPrefix(rest, "-")) {
			name = alias + rest
		}
		if !p.explains(o) {
			rows = append(rows, actionRow(o.Action, o.Kind+" "+name, style.Fold(o.Fields, 2)))
		}
	}
	return rows
}

// explains reports whether the rows of limits or access already say what an update is for.
func (p Project) explains(o ObjectChange) bool {
	isAccess := o.Kind == roleBindingKind.Name || o.Kind == project.GroupKind.Name
	return o.Action == update && (isAccess && len(p.Gains)+len(p.Loses) > 0 ||
		slices.ContainsFunc(p.Limits, func(l LimitChange) bool { return l.Kind == o.Kind }))
}

func (g Grant) cells(label, verb string) []string {
	what := verb + " " + g.Role
	if g.Namespace != "" {
		what += " in " + g.Namespace
	}
	return []string{label, g.Kind + " " + g.Name, what}
}

func actionRow(action Action, object, detail string) row {
	colour, sign := style.Yellow, "~"
	switch action {
	case create:
		colour, sign = style.Green, "+"
	case remove:
		colour, sign = style.Red, "-"
	}
	return row{colour, []string{sign + " " + string(action), object, detail}}
}

func (p *Plan) excessRows() []row {
	var rows []row
	for _, project := range p.Projects {
		for _, e := range project.OverLimit {
			rows = append(rows, row{style.Red, []string{project.Name, e.Resource, e.Used, e.Limit}})
		}
	}
	return rows
}

func (p *Plan) unmeasuredRows() []row {
	var resources []string
	projects := map[string][]string{}
	for _, project := range p.Projects {
		for _, resource := range project.Unmeasured {
			if projects[resource] = append(projects[resource], project.Name); len(projects[resource]) == 1 {
				resources = append(resources, resource)
			}
		}
	}
	rows := make([]row, len(resources))
	for i, resource := range resources {
		rows[i].cells = []string{resource, "in " + style.Fold(projects[resource], shownNames)}
	}
	return rows
}

func (p *Plan) notReadyRows() []row {
	var rows []row
	for _, project := range p.Projects {
		if n := project.NotReady; n != nil {
			rows = append(rows, row{style.Red, []string{project.Name, n.Reason, n.Message}})
		}
	}
	return rows
}

func titled(rows []row, titles ...string) []row {
	if len(rows) == 0 {
		return nil
	}
	return append([]row{{style.Faint, titles}}, folded(rows)...)
}

func folded(rows []row) []row {
	if len(rows) <= shownRows+1 {
		return rows
	}
	return append(rows[:shownRows], row{style.Faint, []string{fmt.Sprintf("and %d more; -o json lists them all", len(rows)-shownRows)}})
}

func (p *Plan) summary() string {
	parts := []string{"No project would change"}
	if n := p.count(Project.changes); n > 0 {
		parts[0] = countProjects(n) + " would change"
	}
	if n := p.count(func(p Project) bool { return len(p.OverLimit) > 0 }); n > 0 {
		parts = append(parts, fmt.Sprintf("%d over a new limit", n))
	}
	if n := p.count(func(p Project) bool { return p.NotReady != nil }); n > 0 {
		parts = append(parts, fmt.Sprintf("%d not Ready", n))
	}
	return strings.Join(parts, ", ") + ". Nothing was written."
}

func countProjects(n int) string {
	if n == 1 {
		return "1 project"
	}
	return fmt.Sprintf("%d projects", n)
}
