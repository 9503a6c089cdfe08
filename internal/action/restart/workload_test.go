package restart

import (
	"testing"

	"knockon.dev/knockon/schema"
)

func TestATemplateThatIsOnlyRespeltIsTheSameTemplate(t *testing.T) {
	digest := func(container string) string {
		objects, err := schema.ReadObjects("rollout", []byte(
			`{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: web}, spec: {template: {spec: {containers: [{name: web, `+container+`}]}}}}`))
		if err != nil {
			t.Fatal(err)
		}
		trimWorkload(objects[0])
		return templateDigest(objects[0])
	}
	for _, c := range []struct {
		before, after string
		same          bool
	}{
		{`resources: {limits: {memory: 1Gi}}`, `resources: {limits: {memory: 1024Mi}}`, true},
		{`resources: {limits: {memory: 1Gi}}`, `resources: {limits: {memory: 1073741824}}`, true},
		{`resources: {requests: {cpu: 300m}}`, `resources: {requests: {cpu: 0.3}}`, true},
		{`image: a`, `image: a, resources: {}, args: [], tty: false, workingDir: ""`, true},
		{`resources: {limits: {memory: 1Gi}}`, `resources: {limits: {memory: 2Gi}}`, false},
		{`image: a`, `image: b`, false},
	} {
		if same := digest(c.before) == digest(c.after); same != c.same {
			t.Errorf("%s and %s are the same: %t", c.before, c.after, same)
		}
	}
}
