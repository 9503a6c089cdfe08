// Package stamp answers a change in a source with one patch on its dependent:
// a touch, which wakes another operator, or a restart, which rolls a workload.
//
// What was last seen of the sources is a record on the dependent itself,
// written in that same patch. So the first sight only records, a change during
// downtime is delivered exactly once, and a start writes nothing.
package stamp

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	recordVersion = 1
	// recordBudget bounds a record, in bytes; an object's annotations may take 256 KiB in all.
	recordBudget = 16 << 10
	// maxSources is as many sources as fit the budget when all are folded.
	maxSources = 200
	// muted stands for the digest of an object that has opted out.
	muted = "-"
)

// A record is stored data: every later release must read it, and compute the same digests.
type record struct {
	Version int `json:"v"`
	// For is a digest of the dependent's UID. A record copied to another object says nothing about it.
	For string `json:"for"`
	// Key identifies the key of the digests, if they have one.
	Key     string             `json:"key,omitempty"`
	Sources map[string]sighted `json:"sources"`
	// OldPods is set while a release rolls out a change in place of a restart. By the digest
	// of each earlier pod template, it has the dataDigest that its remaining pods started with.
	OldPods map[string]string `json:"oldPods,omitempty"`
}

func recordOwner(obj *unstructured.Unstructured) string { return digest(nil, obj.GetUID()) }

// isCopyOn reports whether the record was written for another object than obj.
func (r record) isCopyOn(obj *unstructured.Unstructured) bool {
	return r.For != "" && r.For != recordOwner(obj)
}

// dataDigest sums up all the sources.
func (r record) dataDigest() string { return digest(nil, r.Sources) }

// sighted is what was seen of one source: each of its objects or, folded, one digest of all.
type sighted struct {
	Objects map[string]mark `json:"objects,omitempty"`
	Folded  string          `json:"folded,omitempty"`
	Count   int             `json:"count,omitempty"`
}

// A mark is what was seen of one object.
type mark struct {
	Digest string `json:"d"`
	// Version and ResourceVersion say how a custom kind was read. They tell a conversion from a change.
	Version         string `json:"v,omitempty"`
	ResourceVersion string `json:"rv,omitempty"`
	// gone marks a deleted object that is remembered in case it comes back.
	gone bool
}

// parseRecord returns the zero record for anything that it cannot read.
func parseRecord(text string) record {
	var r record
	if json.Unmarshal([]byte(text), &r) != nil || r.Version != recordVersion {
		return record{}
	}
	return r
}

// String is the annotation's value, and empty if there is nothing to remember.
func (r record) String() string {
	if len(r.Sources) == 0 {
		return ""
	}
	return encode(r)
}

// carryOver keeps what old says of sources that r lacks, as far as there is room.
func (r record) carryOver(old record) {
	for _, id := range slices.Sorted(maps.Keys(old.Sources)) {
		if _, current := r.Sources[id]; !current && len(r.Sources) < maxSources {
			r.Sources[id] = old.Sources[id]
		}
	}
}

// fit brings the record within its budget: it forgets deleted objects, and then
// folds the largest sources. A folded source still shows a change, but not whose.
func (r record) fit() {
	if len(encode(r)) <= recordBudget {
		return
	}
	for _, s := range r.Sources {
		maps.DeleteFunc(s.Objects, func(_ string, m mark) bool { return m.gone })
	}
	largestFirst := slices.SortedFunc(maps.Keys(r.Sources), func(a, b string) int {
		return cmp.Or(cmp.Compare(len(r.Sources[b].Objects), len(r.Sources[a].Objects)), cmp.Compare(a, b))
	})
	size := len(encode(r))
	for _, id := range largestFirst {
		if s := r.Sources[id]; size > recordBudget && len(s.Objects) > 0 {
			r.Sources[id] = s.fold()
			size += len(encode(r.Sources[id])) - len(encode(s))
		}
	}
}

func (s sighted) fold() sighted {
	digests := map[string]string{}
	for name, m := range s.Objects {
		if !m.gone {
			digests[name] = m.Digest
		}
	}
	return sighted{Folded: digest(nil, digests), Count: len(digests)}
}

func encode(value any) string {
	encoded, _ := json.Marshal(value) //nolint:errchkjson // Records and decoded objects always encode.
	return string(encoded)
}
