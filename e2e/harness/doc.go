// Package harness runs the knockon binary against a real Kubernetes control plane.
//
// It starts etcd, kube-apiserver and kube-controller-manager on loopback, runs the
// operator as its own ServiceAccount with exactly the RBAC that "knockon manifests"
// prints, and reads the operator's requests back from the audit log. It never reads the
// user's kubeconfig, and it leaves no process behind, even when it is killed. Where
// Kubernetes publishes no servers, as for macOS, it creates a kind cluster instead.
//
// # In tests
//
// A package of scenarios shares one cluster, and its tests run one after another:
//
//	func TestMain(m *testing.M) { harness.Main(m) }
//
//	func TestQuotaEditCostsOneWrite(t *testing.T) {
//		h := harness.New(t) // skips under -short
//		op := h.StartOperator("--groups=none")
//		quota, project := h.Name("small"), h.Name("atlas")
//		h.Applyf(`
//			apiVersion: knockon.dev/v1beta1
//			kind: ProjectQuota
//			metadata: {name: %[1]s}
//			spec: {resourceQuota: {hard: {pods: 10}}}
//			---
//			apiVersion: knockon.dev/v1beta1
//			kind: ProjectDefinition
//			metadata: {name: %[2]s}
//			spec: {quota: {quotaName: %[1]s}}`, quota, project)
//		h.WaitCondition("ProjectDefinition", project, "Ready", "True", "Provisioned")
//		op.Settle()
//
//		mark := op.Mark()
//		h.Patch("ProjectQuota", quota, `spec: {resourceQuota: {hard: {pods: 20}}}`)
//		h.WaitField("ResourceQuota", project+"/default", "spec.hard.pods", "20")
//		op.Settle()
//		if writes := op.Since(mark).Writes().On("resourcequotas"); len(writes) != 1 {
//			t.Errorf("want one write, got:\n%s", writes)
//		}
//	}
//
// [T] acts as cluster admin and fails the test on any error. When the test ends, it stops
// the operators, deletes what the test created and the namespaces of its projects, and
// removes the operators' RBAC, Lease and key. Knockon's CRDs stay. Namespaces take seconds
// to go and nothing waits for them, so name things with [T.Name].
//
// # In programs
//
// [T] and [Operator] are thin layers over [Cluster] and [Instance], which take a context
// and return errors. The demo and the benchmark begin with [Start].
//
// # Notation
//
// A kind is written as for kubectl: "Deployment", "projectquotas.knockon.dev" or
// "Widget.v1.example.com"; give the group where two have the kind.
// A key is "name" or "namespace/name". A path is kubectl's
// JSONPath without the braces: `spec.hard.requests\.cpu`, "subjects[*].name". YAML may be
// indented with tabs as a whole, to line up with the Go code around it.
//
// # What the cluster does
//
// Namespace deletion, garbage collection, quota admission, RBAC and rollouts are real.
// There are no nodes: Pods stay Pending until [T.RunKubelet] or [T.MarkPodsReady] says
// otherwise, and DaemonSets get none. The garbage collector looks for new kinds every 30
// seconds; [T.RestartControllerManager] makes it look now. Like OpenShift's, it ignores the
// Groups of [T.InstallOpenShiftGroups], except on an existing cluster. The controller manager
// is far faster than a stock one; see [T.UseStockControllerManager] and [T.PauseControllerManager].
//
// # Settings
//
//	KNOCKON_KUBE_VERSION    the Kubernetes version, such as 1.30.3
//	KNOCKON_BIN_DIR         a folder with kube-apiserver, kube-controller-manager, kubectl
//	                        and perhaps etcd; else they come from PATH, conda-forge or the
//	                        Kubernetes release downloads, and are cached
//	KNOCKON_BINARY          a knockon binary to use instead of building one
//	KNOCKON_E2E_KUBECONFIG  an existing, disposable cluster to use instead of starting one;
//	                        run one package at a time on it (go test -p 1)
//	KNOCKON_E2E_AUDIT_LOG   that cluster's audit log, written under audit-policy.yaml;
//	                        without it, tests that count requests are skipped
package harness
