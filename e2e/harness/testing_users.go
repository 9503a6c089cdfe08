package harness

import "fmt"

// User makes a user who holds an existing ClusterRole, such as "view", until the test ends.
// Pass its Kubeconfig to a command to see that command's requests in [T.Since].
func (h *T) User(clusterRole string) *User {
	h.tb.Helper()
	name := h.Name("user")
	h.Create(userYAML(name, clusterRole))
	h.Must(h.Cluster.SyncRBAC(h.ctx))
	user, err := h.Cluster.logIn(h.ctx, harnessNamespace, name)
	h.Must(err)
	return user
}

// Can is [Client.Can]. The authorizer lags a moment behind a change of bindings, so after
// one use WaitCan or WaitCannot.
func (h *T) Can(user, verb, resource, namespace string, groups ...string) bool {
	h.tb.Helper()
	allowed, err := h.Cluster.Can(h.ctx, user, verb, resource, namespace, groups...)
	h.Must(err)
	return allowed
}

// WaitCan waits until Can is true.
func (h *T) WaitCan(user, verb, resource, namespace string, groups ...string) {
	h.tb.Helper()
	h.waitAccess(true, user, verb, resource, namespace, groups)
}

// WaitCannot waits until Can is false.
func (h *T) WaitCannot(user, verb, resource, namespace string, groups ...string) {
	h.tb.Helper()
	h.waitAccess(false, user, verb, resource, namespace, groups)
}

func (h *T) waitAccess(want bool, user, verb, resource, namespace string, groups []string) {
	h.tb.Helper()
	h.Eventually(func() error {
		got, err := h.Cluster.Can(h.ctx, user, verb, resource, namespace, groups...)
		if err == nil && got != want {
			return fmt.Errorf("can %s %s %s in %q: %t, want %t", user, verb, resource, namespace, got, want)
		}
		return err
	})
}

// Mark is [Cluster.Mark].
func (h *T) Mark() Mark {
	h.tb.Helper()
	mark, err := h.Cluster.Mark(h.ctx)
	h.Must(err)
	return mark
}

// Since is [Cluster.Since].
func (h *T) Since(mark Mark, username string) Requests {
	h.tb.Helper()
	requests, err := h.Cluster.Since(h.ctx, mark, username)
	h.Must(err)
	return requests
}
