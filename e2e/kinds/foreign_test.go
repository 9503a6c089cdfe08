package kinds_test

import (
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

func TestProjectsFromOtherCRDsComeToRestWhateverTheirStatus(t *testing.T) {
	conditionsWithoutGeneration := object("conditions", `{type: array, items: `+object("type", text, "status", text, "reason", text)+`}`)
	for _, tc := range []struct {
		name    string
		version version
		reason  string // what is left of Ready
	}{
		{"with no status subresource", version{noSubresource: true}, "Provisioned"},
		{"with a schema that prunes part of ours", version{status: conditionsWithoutGeneration}, "Provisioned"},
		{"with a schema that prunes all of ours", version{status: object("phase", text)}, ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			h := harness.New(t)
			team, size := newClusterCRD(h, "Team"), newClusterCRD(h, "Size")
			team.plural, size.plural = "teamfolk", "sizing"
			team.install(h, tc.version)
			size.install(h, tc.version)
			op := h.StartOperator("--groups=none", "--definition-gvk="+team.String(), "--quota-gvk="+size.name(),
				"--field=definition.admins=.spec.people[*].login",
				`--field=definition.quota.quotaName=metadata.annotations["example.com/size"]`,
				"--field=quota.resourceQuota=spec.limits[0]")
			name := h.Name("atlas")
			size.create(h, "small", `{limits: [{hard: {pods: 5}}]}`)
			size.create(h, "large", `{limits: [{hard: {pods: 50}}]}`)
			h.Applyf(`
				apiVersion: %s/v1
				kind: Team
				metadata: {name: %s, annotations: {example.com/size: small}}
				spec: {people: [{login: ann}, {login: bob}]}`, team.group, name)
			waitSubjects(h, name, "admin", "ann", "bob")

			h.Patch(size.String(), "small", `spec: {limits: [{hard: {pods: 6}}]}`)
			h.WaitField("ResourceQuota", name+"/default", "spec.hard.pods", "6")
			// An annotation moves no generation.
			h.Patch(team.String(), name, `metadata: {annotations: {example.com/size: large}}`)
			h.WaitField("ResourceQuota", name+"/default", "spec.hard.pods", "50")
			h.WaitField(team.String(), name, "status.conditions[*].reason", tc.reason)
			op.Settle()

			mark := op.Mark()
			op.Restart()
			op.ExpectNoWrites(mark)
		})
	}
}

func TestAValueOfTheWrongTypeNamesTheOtherCRDsFieldAndRemovesNothing(t *testing.T) {
	h := harness.New(t)
	team := newClusterCRD(h, "Team")
	team.install(h)
	h.StartOperator("--groups=none", "--definition-gvk="+team.String(),
		"--field=definition.admins=spec.owners", `--field=definition.readers=metadata.annotations["example.com/readers"]`)
	name := h.Name("atlas")
	h.Applyf(`
		apiVersion: %s/v1
		kind: Team
		metadata: {name: %s, annotations: {example.com/readers: "rae, sam"}}
		spec: {owners: [ann]}`, team.group, name)
	waitSubjects(h, name, "admin", "ann")
	waitSubjects(h, name, "reader", "rae", "sam")

	h.Patch(team.String(), name, `spec: {owners: {first: ann}}`)
	expectWords(t, h.WaitCondition(team.String(), name, "Ready", "False", "InvalidSpec").Condition("Ready").Message, "spec.owners")
	waitSubjects(h, name, "admin", "ann")
}
