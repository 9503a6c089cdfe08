package kinds_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

func TestAForbiddenKindNamesItsRuleAndHoldsUpNoOther(t *testing.T) {
	h := harness.New(t)
	s, account := newShop(h), newCRD(h, "Account")
	account.plural = "ledger" // only discovery can tell that this is the kind Account
	account.install(h)
	waiting, free := h.Name("waiting"), h.Name("free")
	account.create(h, s.ns+"/maps", `{}`)
	s.database.create(h, s.orders, `{endpoint: one}`)
	s.backup.create(h, s.daily, `{database: orders}`)
	options := harness.OperatorOptions{Flags: []string{"--groups=none", "--watch=" + account.name(), triggerFlag(s.database, s.backup)}}
	forbidding := options
	forbidding.EditRules = harness.Forbid(account.plural)
	op := h.StartOperatorWith(forbidding)

	define(h, waiting, fmt.Sprintf(`{admins: [ann], dependsOn: [{apiVersion: %s/v1, kind: Account, namespace: %s, name: maps}]}`, account.group, s.ns))
	define(h, free, `{admins: [ann]}`)
	rule := []string{account.group, account.plural, "list", "watch", "RBAC"}
	expectWords(t, h.WaitCondition(definitionKind, waiting, "Ready", "False", "KindUnavailable").Condition("Ready").Message, rule...)
	op.WaitLog(rule...)
	waitState(h, op, account.name(), "forbidden")
	waitSubjects(h, free, "admin", "ann")
	waitRecorded(h, op, s.backup.String(), s.daily)
	expectTouches(t, h, op, s.backup, func() { h.Patch(s.database.String(), s.orders, `spec: {endpoint: two}`) }, s.daily)

	h.Install(options)
	waitSubjects(h, waiting, "admin", "ann")
	h.WaitCondition(definitionKind, waiting, "Ready", "True", "Provisioned")

	t.Log("a source that may not be read is not a source that was deleted")
	op.Stop()
	mark := op.Mark()
	op.Options.EditRules = harness.Forbid(s.database.plural, "watch")
	op.Restart()
	waitState(h, op, s.database.String(), "forbidden")
	h.Install(options)
	waitState(h, op, s.database.String(), "synced")
	op.ExpectNoWrites(mark)
}

func TestALiteralNameNeedsRightsToThatObjectAlone(t *testing.T) {
	h := harness.New(t)
	backup := newCRD(h, "Backup")
	backup.install(h)
	ns, platform := h.Namespace("shop"), h.Namespace("platform")
	h.Createf(`{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: bucket}, stringData: {key: one}}`, platform)
	backup.create(h, ns+"/daily", `{}`)
	mark := h.Mark()
	op := h.StartOperator("--projects=false", watchesFile(t, `
		- group: %s
		  kind: Backup
		  touch: {annotation: example.com/reconcile-at}
		  dependsOn: [{kind: Secret, namespace: %s, name: bucket, fields: [data.key]}]`, backup.group, platform))
	waitRecorded(h, op, backup.String(), ns+"/daily")

	expectTouches(t, h, op, backup, func() { h.Patch("Secret", platform+"/bucket", `stringData: {key: two}`) }, ns+"/daily")
	if got := h.Get(backup.String(), ns+"/daily"); got.Annotation("example.com/reconcile-at") == "" {
		t.Errorf("want the other operator's annotation too:\n%s", got)
	}
	if h.Can(op.Install.Username, "list", "secrets", platform) {
		t.Error("the operator may list every Secret in the namespace")
	}
	for _, request := range op.Since(mark).On("secrets").In(platform).Verbs("list", "watch") {
		if request.Code == http.StatusForbidden || !strings.Contains(request.URI, url.QueryEscape("metadata.name=bucket")) {
			t.Errorf("want a field selector and no refusal, got %s", request)
		}
	}
}

func TestGroupsBehindAFailingAggregatedAPIAreUnknownNotAbsent(t *testing.T) {
	const watched, apiService = "user.openshift.io/v1/Group", "v1.user.openshift.io"
	h := harness.New(t)
	h.InstallOpenShiftGroups()
	op := h.StartOperator()
	early, atlas, late := h.Name("early"), h.Name("atlas"), h.Name("late")
	for _, project := range []string{early, atlas} {
		define(h, project, `{admins: [ann, bob], readers: [rae]}`)
		waitSubjects(h, project, "admin", project+"-admin")
		h.WaitCondition(definitionKind, project, "Ready", "True", "Provisioned")
	}

	// Without its label, the server no longer points the APIService back at the CRD.
	h.Patch("APIService", apiService, `
		metadata: {labels: null}
		spec: {service: {namespace: default, name: no-such-service}, insecureSkipTLSVerify: true}`)
	h.DeleteAtEnd("APIService", apiService)
	h.WaitCondition("APIService", apiService, "Available", "False", "ServiceNotFound")

	t.Log("revoking does not wait for a Group that cannot be written")
	h.Patch(definitionKind, early, `spec: {admins: [bob]}`)
	waitSubjects(h, early, "admin", "bob")

	t.Log("a start during the outage changes nothing in a project that was ready")
	op.Stop()
	mark := op.Mark()
	op.Start()
	waitState(h, op, watched, "failing")
	expectWords(t, h.WaitCondition(definitionKind, atlas, "Ready", "False", "KindUnavailable").Condition("Ready").Message, watched)
	op.Settle()
	if writes := op.Since(mark).Writes().In(atlas); len(writes) > 0 {
		t.Errorf("want no writes, got:\n%s", writes)
	}

	t.Log("nor does it wait for a Group that was never read, and limits go on")
	h.Patch(definitionKind, atlas, `spec: {admins: [ann]}`)
	waitSubjects(h, atlas, "admin", "ann")
	h.WaitCan("rae", "get", "pods", atlas, atlas+"-reader")
	define(h, late, `{admins: [cat], quota: {quotaDefinition: {resourceQuota: {hard: {pods: 5}}}}}`)
	h.WaitField("ResourceQuota", late+"/default", "spec.hard.pods", "5")

	t.Log("the API comes back")
	h.Delete("APIService", apiService)
	for project, admin := range map[string]string{early: "bob", atlas: "ann", late: "cat"} {
		waitSubjects(h, project, "admin", project+"-admin")
		h.WaitField(groupKind, project+"-admin", "users[*]", admin)
		h.WaitCondition(definitionKind, project, "Ready", "True", "Provisioned")
	}
}
