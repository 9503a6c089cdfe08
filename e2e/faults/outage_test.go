package faults

import (
	"errors"
	"fmt"
	"net/http"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"knockon.dev/knockon/e2e/harness"
)

func TestThrottledWatchesAreReportedAndRecover(t *testing.T) {
	h := harness.New(t)
	p := startProxy(t, h.Cluster.Config, newWitness())
	operator := h.StartOperatorWith(harness.OperatorOptions{Server: p.url})

	lift := attach(&hook{request: func(req *http.Request, next roundTrip) (*http.Response, error) {
		if isWatch(req) {
			return failure(http.StatusTooManyRequests, metav1.StatusReasonTooManyRequests)
		}
		return next(req)
	}}, p)
	p.dropConnections()
	operator.WaitLog("KindUnavailable", "RoleBinding", "429")
	h.Eventually(func() error {
		if synced := operator.Metrics().Find("knockon_watch_up", "state=synced"); len(synced) > 0 {
			return fmt.Errorf("still synced: %s", synced)
		}
		if operator.Probe("/readyz") == nil {
			return errors.New("still ready")
		}
		return nil
	})

	name := h.Name("throttled")
	h.Applyf("{apiVersion: knockon.dev/v1beta1, kind: ProjectDefinition, metadata: {name: %s}, spec: {admins: [user1]}}", name)
	lift()
	h.WaitCondition("ProjectDefinition", name, "Ready", "True", "Provisioned")
	operator.WaitReady()
}
