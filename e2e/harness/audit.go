package harness

import (
	"bufio"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"
)

//go:embed audit-policy.yaml
var auditPolicy []byte

// Mark is a moment in the audit log.
type Mark struct {
	offset int64
	at     time.Time // by the server's clock
}

type auditEvent struct {
	Stage, Verb, RequestURI  string
	User                     struct{ Username string }
	ObjectRef                struct{ APIGroup, APIVersion, Resource, Subresource, Namespace, Name string }
	ResponseStatus           struct{ Code int }
	RequestReceivedTimestamp time.Time
	StageTimestamp           time.Time
}

// Mark returns the present moment, for [Cluster.Since].
func (c *Cluster) Mark(ctx context.Context) (Mark, error) {
	if c.auditLog == "" {
		return Mark{}, fmt.Errorf("count requests without KNOCKON_E2E_AUDIT_LOG: %w", ErrUnsupported)
	}
	info, err := os.Stat(c.auditLog)
	if err != nil {
		return Mark{}, err
	}
	return c.readAudit(ctx, info.Size(), func(auditEvent) {})
}

// Since returns the requests that a user has made since the mark and had answered.
func (c *Cluster) Since(ctx context.Context, mark Mark, username string) (Requests, error) {
	var requests Requests
	_, err := c.readAudit(ctx, mark.offset, func(e auditEvent) {
		// A watch is logged when it opens and when it ends.
		watchEnded := e.Verb == "watch" && e.Stage != "ResponseStarted"
		if e.User.Username != username || watchEnded || e.RequestReceivedTimestamp.Before(mark.at) {
			return
		}
		ref := e.ObjectRef
		requests = append(requests, Request{
			Verb: e.Verb, Group: ref.APIGroup, Version: ref.APIVersion, Resource: ref.Resource, Subresource: ref.Subresource,
			Namespace: ref.Namespace, Name: ref.Name, Code: e.ResponseStatus.Code, URI: e.RequestURI,
			Time: e.RequestReceivedTimestamp, Answered: e.StageTimestamp,
		})
	})
	return requests, err
}

// readAudit sends a sentinel request, and visits the events from offset up to that request's own.
func (c *Cluster) readAudit(ctx context.Context, offset int64, visit func(auditEvent)) (Mark, error) {
	sentinel := "/knockon-e2e/" + rand.String(16)
	if err := ignoreNotFound(c.discovery.RESTClient().Get().AbsPath(sentinel).Do(ctx).Error()); err != nil {
		return Mark{}, err
	}
	log, err := os.Open(c.auditLog)
	if err != nil {
		return Mark{}, err
	}
	defer log.Close()

	mark := Mark{offset: offset}
	err = Poll(ctx, DefaultTimeout, func() error {
		if _, err := log.Seek(mark.offset, io.SeekStart); err != nil {
			return hopeless{err}
		}
		for lines := bufio.NewReader(log); ; {
			line, err := lines.ReadBytes('\n')
			if err != nil {
				return errors.Join(fmt.Errorf("%s does not show the request for %s", c.auditLog, sentinel), err)
			}
			mark.offset += int64(len(line))
			var event auditEvent
			if json.Unmarshal(line, &event) != nil {
				continue // we began mid-line, or a killed server ended there
			}
			if path, _, _ := strings.Cut(event.RequestURI, "?"); path == sentinel {
				mark.at = event.RequestReceivedTimestamp
				return nil
			}
			visit(event)
		}
	})
	return mark, err
}
