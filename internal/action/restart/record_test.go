package restart

import (
	"fmt"
	"strings"
	"testing"

	"knockon.dev/knockon/internal/action/record"
)

// Clusters hold records that earlier releases wrote. If this text has to change,
// an upgrade restarts every workload or loses the changes made during it.
const (
	goldenRecord = `{"v":1,"for":"F3Yhq1J1y95H","key":"4EiwIKKUdwvx","sources":{` +
		`"4NE0A6MGd92d":{},` +
		`"CASDQd28ncMd":{"objects":{"ignored":{"d":"-"}}},` +
		`"NqekZwHPEOHw":{"objects":{"settings":{"d":"BKF4t9O87Mtc"}}},` +
		`"SUrYZC6pz9Am":{"objects":{"settings":{"d":"BKF4t9O87Mtc"}}},` +
		`"inLOPVFMr8nw":{"objects":{"ca":{"d":"ZHlIwp3ypjMS"}}},` +
		`"keXWC_hMuHTw":{"objects":{"settings":{"d":"FqydFcOG97EB"}}},` +
		`"qcNE78DUj8Q8":{"objects":{"token":{"d":"9FPRsMZqeo_B"}}},` +
		`"ycHMExEaCtWL":{"objects":{"platform/ca":{"d":"ZHlIwp3ypjMS"}}}}}`
	goldenChecksum = "sY5fVr88LU1QN0"
)

// goldenWorld has a source of each form: keys, a name, an absent one, one that
// opts out, a pattern, a system object, a selector, and one that names its target.
func goldenWorld(t *testing.T) *world {
	w := newWorld(t, deployment(`
		  knockon.dev/restart: auto,
		  knockon.dev/restart-on: "secret/token, secret/absent, configmap/ignored",
		  configmap.reloader.stakater.com/reload: "set.*"`,
		`containers: [{env: [{valueFrom: {configMapKeyRef: {name: settings, key: app.conf}}}]}]`)+`
		---
		apiVersion: v1
		kind: ConfigMap
		metadata: {namespace: shop, name: settings, labels: {for: api}}
		data: {app.conf: "a < b", other: "é"}
		binaryData: {blob: AAEC}
		---
		{apiVersion: v1, kind: Secret, metadata: {namespace: shop, name: token}, data: {password: aHVudGVyMg==}}
		---
		{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: ignored, annotations: {knockon.dev/ignore: "true"}}}
		---
		{apiVersion: v1, kind: ConfigMap, metadata: {namespace: platform, name: ca, labels: {trust: root}}, data: {ca.crt: pem}}`)

	w.Follow(t, `
- {kind: ConfigMap, namespace: platform, name: ca, restart: &api [{kind: Deployment, namespace: shop, name: api}]}
- {kind: ConfigMap, selector: {matchLabels: {trust: root}}, restart: *api}
- {kind: ConfigMap, restart: [{kind: Deployment, name: "${metadata.labels['for']}"}]}`)
	return w
}

func TestTheRecordKeepsItsFormat(t *testing.T) {
	w := goldenWorld(t)
	if w.restarts() {
		t.Error("the first sight restarted")
	}
	if got := w.record(); got != goldenRecord {
		t.Errorf("the record is\n%s\nwant\n%s", got, goldenRecord)
	}
	if got := w.Dependent.GetLabels()["knockon.dev/restart-record.knockon"]; got != goldenChecksum {
		t.Errorf("the checksum is %s, want %s", got, goldenChecksum)
	}
}

func TestAStoredRecordShowsAChangeOnlyIfItCanBeTrusted(t *testing.T) {
	later := strings.Replace(goldenRecord, `"v":1`, `"v":2`, 1)
	for name, tc := range map[string]struct {
		record, checksum string
		alter            func(*world)
		want             bool
	}{
		"as it was written":      {record: goldenRecord, checksum: goldenChecksum, want: true},
		"under another checksum": {record: goldenRecord, checksum: record.Checksum("other")},
		"of an unknown form":     {record: later, checksum: record.Checksum(later)},
		"cut short":              {record: goldenRecord[:50], checksum: record.Checksum(goldenRecord[:50])},
		"of another workload":    {record: goldenRecord, checksum: goldenChecksum, alter: func(w *world) { w.Dependent.SetUID("other") }},
		"under another key": {record: goldenRecord, checksum: goldenChecksum, alter: func(w *world) {
			w.Objects[len(w.Objects)-1].Object["data"] = map[string]any{"key": strings.Repeat("AAAA", 10)}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := goldenWorld(t)
			annotations := w.Dependent.GetAnnotations()
			annotations[recordKey] = tc.record
			w.Dependent.SetAnnotations(annotations)
			w.Dependent.SetLabels(map[string]string{recordKey: tc.checksum})
			if tc.alter != nil {
				tc.alter(w)
			}
			w.put("settings", map[string]any{"app.conf": "changed"})
			if got := w.restarts(); got != tc.want {
				t.Errorf("restarted: %t, want %t", got, tc.want)
			}
			if w.record() == tc.record {
				t.Error("the record was not made anew")
			}
		})
	}
}

func TestARecordOfManySourcesFitsAndShowsChanges(t *testing.T) {
	const count = 450
	var names []string
	for i := range count {
		names = append(names, fmt.Sprintf("settings-%s-%d", strings.Repeat("x", 200), i))
	}
	for way, annotation := range map[string]string{
		"by name":    `knockon.dev/restart-on: "configmap/` + strings.Join(names, ",configmap/") + `"`,
		"by pattern": `configmap.reloader.stakater.com/reload: "settings-.*"`,
	} {
		t.Run(way, func(t *testing.T) {
			w := newWorld(t, deployment(annotation, ""))
			for _, name := range names {
				w.put(name, map[string]any{"a": "one"})
			}
			if w.restarts() || len(w.record()) > 16<<10 {
				t.Fatalf("the first sight restarted, or its record of %d bytes is too large", len(w.record()))
			}
			for i := 0; i < count; i += 50 {
				if before := w.record(); w.restarts() || w.record() != before {
					t.Fatal("it wrote at rest")
				}
				if w.put(names[i], map[string]any{"a": "two"}); !w.restarts() {
					t.Errorf("a change of source %d was lost", i)
				}
			}
			if w.remove(names[0]); w.restarts() {
				t.Error("a deletion restarted")
			}
		})
	}
}
