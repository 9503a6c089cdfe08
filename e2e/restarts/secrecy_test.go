package restarts_test

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	"knockon.dev/knockon/e2e/harness"
)

// disguises returns the beginnings of a value in the forms in which it could leak.
func disguises(value string) []string {
	encoded := base64.StdEncoding.EncodeToString([]byte(value))
	forms := []string{value, encoded[:16]}
	for _, text := range []string{value, encoded} {
		sum := sha256.Sum256([]byte(text))
		forms = append(forms, hex.EncodeToString(sum[:5]), base64.RawURLEncoding.EncodeToString(sum[:6]))
	}
	return forms
}

func TestSecretValuesAppearNowhere(t *testing.T) {
	s := newSite(t).start("--restarts", "--log-level=debug")
	a := s.app("api")
	canaries := []string{"canary-before-6f1d2c", "canary-after-93be07"}
	// A client-side apply also puts the value in an annotation of the Secret.
	applySecret := func(value string) {
		cmd := s.Command("kubectl", "apply", "--filename=-")
		cmd.Stdin = strings.NewReader(a.expand("apiVersion: v1\nkind: Secret\nmetadata: {namespace: $ns, name: $app}\nstringData: {password: " + value + "}"))
		s.Succeeds(s.Run(cmd))
	}
	applySecret(canaries[0])
	s.op.Settle()
	a.deploy(usual)
	a.waitRecord("Deployment", "")
	applySecret(canaries[1])
	a.wantRollouts(1)
	a.waitEvent("Normal", "Restarted", "Secret")

	places := map[string]string{"the log": s.op.Logs(), "the metrics": s.op.Metrics().Text}
	for _, kind := range []string{"Deployment", "ReplicaSet", "events.v1."} {
		places[kind] = fmt.Sprint(s.List(kind, s.namespace))
	}
	secrets := append(s.Get("Secret", digestKey).Fields("data.*"), append(disguises(canaries[0]), disguises(canaries[1])...)...)
	for place, text := range places {
		for _, secret := range secrets {
			if strings.Contains(text, secret) {
				t.Errorf("%q is in %s", secret, place)
			}
		}
	}
}

func TestOnlySourcesThatAWorkloadFollowsAreFetched(t *testing.T) {
	s := newSite(t)
	unrelated, a, twin := s.app("unrelated"), s.app("api"), s.app("twin")
	unrelated.sources()
	unrelated.deploy(workload{pod: usesBoth})
	mark := s.Mark()
	s.start("--restarts")
	a.enrol(usual)
	twin.deploy(workload{annotations: "knockon.dev/restart-on: secret/api"})
	twin.waitRecord("Deployment", "")

	unrelated.edit("Secret", "a")
	unrelated.edit("ConfigMap", "a")
	a.edit("Secret", "a")
	wantRollouts(1, a, twin)
	gets := s.op.Since(mark).Verbs("get").In(s.namespace)
	if others := gets.Where(func(r harness.Request) bool { return r.Name != a.name }); len(others) > 0 {
		t.Errorf("want only the sources of %s fetched, got:\n%s", a.name, others)
	}
	if secrets := gets.On("secrets"); len(secrets) != 2 {
		t.Errorf("want one fetch for each version of the Secret, got:\n%s", secrets)
	}
}
