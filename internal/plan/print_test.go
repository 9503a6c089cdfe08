package plan

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func manyProjects() *Plan {
	p := &Plan{Inputs: []Input{{ObjectChange: ObjectChange{Action: update, Kind: "ProjectQuota", Name: "small", Fields: []string{"spec.hard.pods"}}}}}
	for i := range 400 {
		name := fmt.Sprintf("p%03d", i)
		p.Projects = append(p.Projects, Project{
			Name:    name,
			Limits:  []LimitChange{{Limit: Limit{Kind: "ResourceQuota", Resource: "pods"}, Old: "10", New: "5"}},
			Objects: []ObjectChange{{Action: update, Kind: "ResourceQuota", Namespace: name, Name: "default"}, {Action: remove, Kind: "Group", Name: name + "-reader"}},
		})
	}
	p.Projects[0].Gains = []Grant{{Subject: Subject{"User", "ann\n\x1b[2J"}, Role: "edit"}}
	p.Projects[7].OverLimit = []Excess{{"pods", "6", "5"}}
	return p
}

func TestProjectsThatChangeAlikeShareATable(t *testing.T) {
	const want = `~ update  ProjectQuota small  spec.hard.pods

399 projects: p001, p002, p003, p004, p005, p006 and 393 more
  ~ limit   pods                    10 → 5
  - delete  Group <project>-reader

Project p000
  ~ limit   pods               10 → 5
  + access  User ann\n\x1b[2J  gains edit
  - delete  Group p000-reader

Already over the new limit
  PROJECT  RESOURCE  USED  LIMIT
  p007     pods      6     5

400 projects would change, 1 over a new limit. Nothing was written.
`
	if diff := cmp.Diff(want, manyProjects().Text(false)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestColourMovesNothing(t *testing.T) {
	plain, coloured := manyProjects().Text(false), manyProjects().Text(true)
	if stripped := regexp.MustCompile("\x1b\\[\\d+m").ReplaceAllString(coloured, ""); coloured == plain || stripped != plain {
		t.Errorf("in colour:\n%s", coloured)
	}
}

func TestALongListOfProblemsIsFolded(t *testing.T) {
	p := manyProjects()
	for i := range p.Projects {
		p.Projects[i].NotReady = &NotReady{Reason: "InvalidSpec", Message: "bad"}
	}
	if text := p.Text(false); strings.Count(text, "InvalidSpec") != shownRows || !strings.Contains(text, "and 380 more") || !strings.Contains(text, "400 not Ready") {
		t.Error(text)
	}
}
