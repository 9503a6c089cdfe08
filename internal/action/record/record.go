// Package record is what the touch and restart actions share. Each answers a change
// in a source with one patch on the object that depends on it, its dependent.
//
// What was last seen of the sources is a record on the dependent itself,
// written in that same patch. So a new source is only recorded, a change during
// downtime is delivered exactly once, and a start writes nothing.
package record

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	version = 1
	// budget bounds a record, in bytes; an object's annotations may take 256 KiB in all.
	budget = 16 << 10
	// maxSources is as many sources as fit the budget when all are folded.
	maxSources = 200
	// ignored stands for the digest of an object that has opted out.
	ignored = "-"
)

// A Record is stored data: every later release must read it, and compute the same digests.
type Record struct {
	Version int `json:"v"`
	// For is a digest of the dependent's UID. A record copied to another object says nothing about it.
	For string `json:"for"`
	// Key identifies the key of the digests, if they have one.
	Key     string                 `json:"key,omitempty"`
	Sources map[string]SourceState `json:"sources"`
	// OldPods is set while a release rolls out a change in place of a restart. By the digest
	// of each earlier pod template, it has the DataDigest that its remaining pods started with.
	OldPods map[string]string `json:"oldPods,omitempty"`
}

func ownerOf(obj *unstructured.Unstructured) string { return Digest(nil, obj.GetUID()) }

// isCopyOn reports whether the record was written for another object than obj.
func (r Record) isCopyOn(obj *unstructured.Unstructured) bool {
	return r.For != "" && r.For != ownerOf(obj)
}

// DataDigest sums up all the sources.
func (r Record) DataDigest() string { return Digest(nil, r.Sources) }

// A SourceState is what was seen of one source: each of its objects or, folded, one digest of all.
type SourceState struct {
	Objects map[string]ObjectState `json:"objects,omitempty"`
	Folded  string                 `json:"folded,omitempty"`
	Count   int                    `json:"count,omitempty"`
}

// An ObjectState is what was seen of one object.
type ObjectState struct {
	Digest string `json:"d"`
	// Version and ResourceVersion say how a custom kind was read. They tell a conversion from a change.
	Version         string `json:"v,omitempty"`
	ResourceVersion string `json:"rv,omitempty"`
	// deleted marks an object that is remembered in case it comes back.
	deleted bool
}

// Parse returns the zero Record for anything that it cannot read.
func Parse(text string) Record {
	var r Record
	if json.Unmarshal([]byte(text), &r) != nil || r.Version != version {
		return Record{}
	}
	return r
}

// String is the annotation's value, and empty if there is nothing to remember.
func (r Record) String() string {
	if len(r.Sources) == 0 {
		return ""
	}
	return encode(r)
}

// carryOver keeps what old says of sources that r lacks, as far as there is room.
func (r Record) carryOver(old Record) {
	for _, id := range slices.Sorted(maps.Keys(old.Sources)) {
		if _, current := r.Sources[id]; !current && len(r.Sources) < maxSources {
			r.Sources[id] = old.Sources[id]
		}
	}
}

// Fit brings the record within its budget: it forgets deleted objects, and then
// folds the largest sources. A folded source still shows a change, but not whose.
func (r Record) Fit() {
	if len(encode(r)) <= budget {
		return
	}
	for _, s := range r.Sources {
		maps.DeleteFunc(s.Objects, func(_ string, m ObjectState) bool { return m.deleted })
	}
	largestFirst := slices.SortedFunc(maps.Keys(r.Sources), func(a, b string) int {
		return cmp.Or(cmp.Compare(len(r.Sources[b].Objects), len(r.Sources[a].Objects)), cmp.Compare(a, b))
	})
	size := len(encode(r))
	for _, id := range largestFirst {
		if s := r.Sources[id]; size > budget && len(s.Objects) > 0 {
			r.Sources[id] = s.fold()
			size += len(encode(r.Sources[id])) - len(encode(s))
		}
	}
}

// fold replaces the states of the objects with one digest of them all.
func (s SourceState) fold() SourceState {
	digests := map[string]string{}
	for name, m := range s.Objects {
		if !m.deleted {
			digests[name] = m.Digest
		}
	}
	return SourceState{Folded: Digest(nil, digests), Count: len(digests)}
}

// Digest is 72 bits of an HMAC of value. With a nil key it hides nothing.
func Digest(key []byte, value any) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(encode(value)))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:9])
}

// Checksum is the value of the label that goes with a record's text, and empty for no record.
func Checksum(text string) string {
	if text == "" {
		return ""
	}
	return "s" + Digest(nil, text) + "0" // a label's value must begin and end with a letter or digit
}

func encode(value any) string {
	encoded, _ := json.Marshal(value) //nolint:errchkjson // Records and decoded objects always encode.
	return string(encoded)
}

// Without drops keys from the map at path, and with them the maps that this leaves empty. It copies only what it alters.
func Without(m map[string]any, drop func(string, any) bool, path ...string) map[string]any {
	m = maps.Clone(m)
	if len(path) == 0 {
		maps.DeleteFunc(m, drop)
		return m
	}
	if inner, ok := m[path[0]].(map[string]any); ok {
		if inner = Without(inner, drop, path[1:]...); len(inner) > 0 {
			m[path[0]] = inner
		} else {
			delete(m, path[0])
		}
	}
	return m
}
