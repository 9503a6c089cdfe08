package harness

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

func TestTheGarbageCollectorIgnoresOpenShiftGroups(t *testing.T) {
	h := New(t)
	if !h.Cluster.Local() {
		t.Skip(ErrUnsupported)
	}
	h.InstallOpenShiftGroups()
	h.RestartControllerManager()
	for _, cascade := range []string{"foreground", "orphan"} {
		name := h.Name(cascade)
		h.Createf("{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %s-owner}}", name)
		metadata := fmt.Sprintf("{name: %[1]s, ownerReferences: [{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, name: %[1]s-owner, uid: %s, blockOwnerDeletion: true}]}",
			name, h.Get("ClusterRole", name+"-owner").GetUID())
		h.Createf("{apiVersion: user.openshift.io/v1, kind: Group, metadata: %s}", metadata)

		// With these policies, the owner goes only when the collector is done with its dependents.
		h.Succeeds(h.Kubectl("delete", "clusterrole", name+"-owner", "--cascade="+cascade))
		if group := h.Get("Group.user.openshift.io", name); len(group.GetOwnerReferences()) != 1 {
			t.Errorf("--cascade=%s changed the Group:\n%s", cascade, group)
		}
	}
}

func TestTheControllerManagerCanBeSlowedAndPaused(t *testing.T) {
	outer := New(t)
	if !outer.Cluster.Local() {
		t.Skip(ErrUnsupported)
	}
	fast := func() bool {
		return slices.Contains(outer.Cluster.local.controllerManager.cmd.Args, "--kube-api-qps=2000")
	}
	t.Run("for one test", func(t *testing.T) {
		h := New(t)
		h.UseStockControllerManager()
		if fast() {
			t.Error("the rate limit is still raised")
		}
		ns := h.Namespace("paused")
		resume := h.PauseControllerManager()
		h.Createf("{apiVersion: v1, kind: ResourceQuota, metadata: {namespace: %s, name: q}, spec: {hard: {pods: 1}}}", ns)
		h.Consistently(500*time.Millisecond, func() error {
			if status := h.Get("ResourceQuota", ns+"/q").Field("status.hard"); status != "" {
				return fmt.Errorf("a paused controller manager set status.hard to %s", status)
			}
			return nil
		})
		resume()
		h.WaitField("ResourceQuota", ns+"/q", "status.hard.pods", "1")
	})
	if !fast() {
		t.Error("the stock rate outlived its test")
	}
}
