package cli

import (
	"cmp"
	"os"
	"time"

	"github.com/spf13/pflag"

	"knockon.dev/knockon/controller/project"
	"knockon.dev/knockon/internal/action/record"
	"knockon.dev/knockon/manifests"
)

// flags are those of `run`, as given. The other commands take them too, to see
// the cluster as that operator would.
type flags struct {
	set *pflag.FlagSet

	kubeconfig, context string

	projects                    bool
	definitionKind, quotaKind   string
	fields, roles               []string
	groups                      string
	adoptLabels, dropFinalizers []string
	protected, watched          []string

	configPath   string
	triggers     []string
	triggerLimit record.Limit

	restarts, reloader, restartAll bool
	workloads                      []string
	restartDelay, restartTimeout   time.Duration
	maxRestarts                    int
	restartLimit                   record.Limit

	namespaces           []string
	stateNamespace, name string
	plurals, pruneKinds  []string

	workers                      int
	qps                          float32
	leaderElect                  bool
	metricsAddress, probeAddress string
	logLevel, logFormat          string
}

func addFlags(set *pflag.FlagSet) *flags {
	f := &flags{set: set, triggerLimit: record.Limit{Count: 30, Per: time.Minute}, restartLimit: record.Limit{Count: 10, Per: 10 * time.Minute}}
	set.SortFlags = false

	set.StringVar(&f.kubeconfig, "kubeconfig", "", "kubeconfig `FILE` (default: $KUBECONFIG, then ~/.kube/config, then in-cluster)")
	set.StringVar(&f.context, "context", "", "kubeconfig context `NAME`")

	set.BoolVar(&f.projects, "projects", true, "run the project controller; off by default when namespaces are confined")
	set.StringVar(&f.definitionKind, "definition-gvk", project.DefinitionKind.String(), "serve this `GVK` as project definitions")
	set.StringVar(&f.quotaKind, "quota-gvk", project.QuotaKind.String(), "serve this `GVK` as project quotas")
	set.StringArrayVar(&f.fields, "field", nil, "where a field lives in those kinds, as `NAME[@VERSION]=PATH`; repeatable")
	set.StringVar(&f.groups, "groups", string(project.GroupsAuto), "bind users through OpenShift Groups: `MODE` is auto, openshift or none")
	set.StringArrayVar(&f.roles, "role", nil, "the role of a level, as `LEVEL=CLUSTERROLE`; repeatable (default admin=admin, member=edit, reader=view)")
	set.StringArrayVar(&f.adoptLabels, "adopt-label", nil, "a predecessor's label `KEY`, which counts as consent where its value is the project's name; repeatable")
	set.StringArrayVar(&f.dropFinalizers, "drop-finalizer", nil, "a predecessor's finalizer `NAME`, removed after adoption; repeatable")
	set.StringSliceVar(&f.protected, "protected-namespaces", []string{"default", "kube-*", "openshift", "openshift-*"}, "`PATTERNS` of namespaces that are never a project")
	set.StringArrayVar(&f.watched, "watch", nil, "a `GVK` that spec.dependsOn may name; repeatable")

	set.StringVar(&f.configPath, "config", "", "the watches `FILE`")
	set.StringArrayVar(&f.triggers, "trigger", nil, "touch one kind when another changes: `from=GVK,to=GVK[,ref=PATH][,field=PATH]...`; repeatable")
	set.Var(&f.triggerLimit, "trigger-limit", "most touches of one object in a period; 0 is no limit")

	set.BoolVar(&f.restarts, "restarts", false, "honour restart annotations on workloads")
	set.BoolVar(&f.reloader, "reloader-annotations", false, "honour Stakater Reloader's annotations too; implies --restarts")
	set.BoolVar(&f.restartAll, "restart-all", false, "have every workload follow what its pods use, unless it opts out; implies --restarts")
	set.StringArrayVar(&f.workloads, "workload", nil, "one more `GVK` with a spec.template, beside Deployment, StatefulSet and DaemonSet; repeatable")
	set.DurationVar(&f.restartDelay, "restart-delay", time.Second, "changes this close together make one restart")
	set.IntVar(&f.maxRestarts, "max-concurrent-restarts", 10, "most rollouts in flight; 0 is no cap")
	set.DurationVar(&f.restartTimeout, "restart-timeout", 5*time.Minute, "a stuck rollout frees its place after this long")
	set.Var(&f.restartLimit, "restart-limit", "most restarts of one workload in a period; 0 is no limit")

	set.StringSliceVar(&f.namespaces, "namespaces", nil, "confine watches-file entries, triggers and restarts to these `NAMESPACES` (default: $WATCH_NAMESPACE, then all)")
	set.StringVar(&f.stateNamespace, "state-namespace", cmp.Or(os.Getenv("POD_NAMESPACE"), manifests.DefaultNamespace), "the `NAMESPACE` of the Lease and the digest key")
	set.StringVar(&f.name, "name", "knockon", "the install's `NAME`, so that two can share a cluster")
	set.StringArrayVar(&f.plurals, "plural", nil, "for manifests: the plural of a kind that no cluster can tell, as `GVK=PLURAL[,cluster]`, the latter if it has no namespace; repeatable")
	set.StringArrayVar(&f.pruneKinds, "prune-kind", nil, "for manifests: keep the right to prune children of a `GVK` that has left the templates; repeatable")

	set.IntVar(&f.workers, "workers", 32, "objects of one kind reconciled at a time")
	set.Float32Var(&f.qps, "kube-api-qps", 0, "most requests a second; 0 leaves it to the workers and the server's own fairness")
	set.BoolVar(&f.leaderElect, "leader-elect", false, "reconcile only while holding the Lease; on in the manifests")
	set.StringVar(&f.metricsAddress, "metrics-bind-address", "127.0.0.1:8080", "`ADDRESS` of /metrics; 0 is off")
	set.StringVar(&f.probeAddress, "health-probe-bind-address", "127.0.0.1:8081", "`ADDRESS` of /healthz and /readyz; 0 is off")
	set.StringVar(&f.logLevel, "log-level", "info", "`LEVEL` is debug, info, warn or error")
	set.StringVar(&f.logFormat, "log-format", "", "`FORMAT` is console or json (default: console on a terminal, else json)")
	return f
}
