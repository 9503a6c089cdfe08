package harness

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"
)

// Request is one request from the audit log. Discovery has a URI and no Resource.
type Request struct {
	Verb                  string
	Group, Version        string
	Resource, Subresource string
	Namespace, Name       string
	Code                  int
	URI                   string
	Time, Answered        time.Time // by the server's clock
}

func (r Request) String() string { return fmt.Sprintf("%s %s: %d", r.Verb, r.URI, r.Code) }

func (r Request) target() string { return path.Join(r.Resource, r.Subresource) }

// Requests is a list of requests in the order of their answers. Its filters chain.
type Requests []Request

// Where keeps the requests that match.
func (rs Requests) Where(match func(Request) bool) Requests {
	return slices.DeleteFunc(slices.Clone(rs), func(r Request) bool { return !match(r) })
}

// Writes keeps attempts to change something, refused ones and Events too, but not Leases.
func (rs Requests) Writes() Requests {
	return rs.Verbs("create", "update", "patch", "delete", "deletecollection").Except("leases")
}

// Reads keeps gets and lists of objects: not watches, discovery or Leases.
func (rs Requests) Reads() Requests { return rs.Verbs("get", "list").Except("leases", "") }

// Verbs keeps the requests with one of these verbs. A server-side apply is a "patch".
func (rs Requests) Verbs(verbs ...string) Requests {
	return rs.Where(func(r Request) bool { return slices.Contains(verbs, r.Verb) })
}

// On keeps the requests for these resources. "projectquotas" leaves out "projectquotas/status".
func (rs Requests) On(resources ...string) Requests {
	return rs.Where(func(r Request) bool { return slices.Contains(resources, r.target()) })
}

// Except drops what On keeps.
func (rs Requests) Except(resources ...string) Requests {
	return rs.Where(func(r Request) bool { return !slices.Contains(resources, r.target()) })
}

// In keeps the requests in a namespace.
func (rs Requests) In(namespace string) Requests {
	return rs.Where(func(r Request) bool { return r.Namespace == namespace })
}

// Named keeps the requests for objects of this name.
func (rs Requests) Named(name string) Requests {
	return rs.Where(func(r Request) bool { return r.Name == name })
}

// String lists the first requests, one a line.
func (rs Requests) String() string {
	const most = 40
	var text strings.Builder
	for _, r := range rs[:min(len(rs), most)] {
		fmt.Fprintln(&text, r)
	}
	fmt.Fprintf(&text, "(%d in all)", len(rs))
	return text.String()
}
