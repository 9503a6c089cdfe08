package watches

import (
	"slices"

	"knockon.dev/knockon/schema"
	"knockon.dev/knockon/schema/internal/expr"
)

// ownKeys returns the path that r reads in the entry's own object, if that is what it reads.
func (r read) ownKeys() ([]string, bool) {
	switch r.Variable {
	case selfVar:
		return r.Keys, true
	case metadataVar, specVar:
		return append([]string{r.Variable}, r.Keys...), true
	}
	return nil, false
}

// readsSecret reports whether r reads more of a Secret than its metadata.
func (e *Entry) readsSecret(r read) bool {
	if r.Use != expr.Value || len(r.Keys) > 0 && !isBody(r.Keys[0]) {
		return false
	}
	if r.Variable == selfVar {
		return e.Kind.IsSecret()
	}
	return slices.ContainsFunc(e.DependsOn, func(d *Dependency) bool { return d.As == r.Variable && d.Kind.IsSecret() })
}

func isBody(key string) bool { return key != "metadata" && key != "apiVersion" && key != "kind" }

// notePublic records the reads of a value that ends up where a Secret's data must not.
func (l *entryLoader) notePublic(v *value, where string) error {
	reads := v.reads()
	l.reads = append(l.reads, reads...)
	if i := slices.IndexFunc(reads, l.readsSecret); i >= 0 {
		return reads[i].by.failf("%s may not read a Secret, other than its metadata", where)
	}
	return nil
}

// settleReads turns the reads of all expressions into the field filters of the entry and its dependencies.
func (l *entryLoader) settleReads() {
	for _, d := range l.DependsOn {
		uses := func(use expr.Use) bool {
			return slices.ContainsFunc(l.reads, func(r read) bool { return r.Variable == d.As && r.Use == use })
		}
		// The reads of a variable that is taken for a list hold only if it is one, so make sure of that.
		// It also gives an empty list, not null, where the names are missing.
		if uses(expr.AsList) && uses(expr.AsObject) {
			l.reads = append(l.reads, read{Read: expr.Read{Variable: d.As}})
		} else if uses(expr.AsList) {
			d.form = expr.ObjectList
		}
		d.Reads = pathsOf(l.reads, func(r read) ([]string, bool) { return r.Keys, r.Variable == d.As })
	}
	l.Reads = pathsOf(l.reads, read.ownKeys)
	l.ReadsSecret = slices.ContainsFunc(l.reads, l.readsSecret)
}

// pathsOf returns the fewest paths that cover the reads which keysOf accepts.
func pathsOf(reads []read, keysOf func(read) ([]string, bool)) []schema.Path {
	var all [][]string
	for _, r := range reads {
		if keys, ok := keysOf(r); ok && r.Use == expr.Value {
			all = append(all, keys)
		}
	}
	slices.SortFunc(all, slices.Compare)

	var paths []schema.Path
	var covered []string
	for _, keys := range all {
		if len(keys) == 0 {
			return []schema.Path{schema.Content, schema.NewPath("metadata"), schema.NewPath("status")}
		}
		if covered == nil || len(keys) < len(covered) || !slices.Equal(keys[:len(covered)], covered) {
			paths, covered = append(paths, schema.NewPath(keys...)), keys
		}
	}
	return paths
}
