package harness

import (
	"context"
	"fmt"
	"time"
)

// MarkPodsReady reports the matching Pods of a namespace as running and ready, as a
// kubelet would, and returns how many were not so before.
func (c *Client) MarkPodsReady(ctx context.Context, namespace string, selectors ...string) (int, error) {
	pods, err := c.List(ctx, "Pod", namespace, selectors...)
	if err != nil {
		return 0, err
	}
	status := fmt.Sprintf(`status: {phase: Running, conditions: [{type: Ready, status: "True", lastTransitionTime: %q}]}`,
		time.Now().UTC().Format(time.RFC3339))
	marked := 0
	for _, pod := range pods {
		if pod.Condition("Ready").Status == "True" || pod.GetDeletionTimestamp() != nil {
			continue
		}
		if _, err := c.Patch(ctx, "Pod", pod.Key(), status, "status"); err == nil {
			marked++
		} else if ignoreNotFound(err) != nil {
			return marked, err
		}
	}
	return marked, nil
}

// RunKubelet keeps marking Pods ready, so that rollouts finish, until stop is called. Like
// a kubelet, it outlasts errors of the API server.
func (c *Client) RunKubelet(ctx context.Context, namespace string, selectors ...string) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for {
			_, _ = c.MarkPodsReady(ctx, namespace, selectors...)
			select {
			case <-ctx.Done():
				return
			case <-time.After(longestPause):
			}
		}
	}()
	return func() {
		cancel()
		<-done
	}
}
