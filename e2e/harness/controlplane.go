package harness

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// controlPlane is etcd, kube-apiserver and kube-controller-manager as local processes.
type controlPlane struct {
	dir        string
	programs   programs
	admin      *Client
	etcdURL    string
	peerURL    string
	apiAddress string
	apiFlags   []string

	managerKubeconfig string // points at the front that hides OpenShift's Groups
	stockRate         bool   // whether kube-controller-manager keeps its default rate limit

	etcd, apiServer, controllerManager *Process
}

func (c *Cluster) startLocal(ctx context.Context, opts Options) error {
	found, err := findKubernetes(ctx, opts.Logf)
	if err != nil {
		return err
	}
	if found["etcd"], err = findEtcd(ctx, opts.Logf); err != nil {
		return err
	}
	if err := os.Symlink(found["kubectl"], c.Kubectl()); err != nil {
		return err
	}
	addresses, err := freeAddresses(3)
	if err != nil {
		return err
	}
	cp := &controlPlane{
		dir:        c.dir,
		programs:   found,
		etcdURL:    "http://" + addresses[0],
		peerURL:    "http://" + addresses[1],
		apiAddress: addresses[2],
		apiFlags:   opts.APIServerFlags,
		stockRate:  opts.StockControllerManager,
	}
	if err := cp.writeFiles(); err != nil {
		return err
	}
	c.local, c.Client, c.auditLog = cp, cp.admin, cp.path("audit.log")
	c.onStop = append(c.onStop, cp.kill)

	if err := cp.startEtcd(ctx); err != nil {
		return err
	}
	if err := cp.startAPIServer(ctx); err != nil {
		return err
	}
	stopFront, err := cp.startGroupFront()
	if err != nil {
		return err
	}
	c.onStop = append(c.onStop, stopFront)
	return cp.startControllerManager(ctx)
}

func (cp *controlPlane) path(name string) string { return filepath.Join(cp.dir, name) }

// writeFiles makes the keys, the audit policy and the admin's credentials.
func (cp *controlPlane) writeFiles() error {
	servingCert, servingKey, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, []string{"localhost"})
	if err != nil {
		return err
	}
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	token := rand.Text()
	for name, data := range map[string][]byte{
		"serving.crt":       servingCert,
		"serving.key":       servingKey,
		"signing.key":       signingKey,
		"tokens.csv":        []byte(token + ",admin,admin,system:masters\n"),
		"audit-policy.yaml": auditPolicy,
	} {
		if err := os.WriteFile(cp.path(name), data, 0o600); err != nil {
			return err
		}
	}
	server := clientcmdapi.Cluster{Server: "https://" + cp.apiAddress, CertificateAuthorityData: servingCert}
	kubeconfig, err := writeKubeconfig(cp.dir, server, token)
	if err != nil {
		return err
	}
	cp.admin, err = newClient(kubeconfig)
	return err
}

func (cp *controlPlane) launch(name string, args ...string) (*Process, error) {
	return startProcess(exec.Command(cp.programs[name], args...), cp.dir)
}

func (cp *controlPlane) startEtcd(ctx context.Context) (err error) {
	cp.etcd, err = cp.launch("etcd",
		"--data-dir="+cp.path("etcd"),
		"--listen-client-urls="+cp.etcdURL,
		"--advertise-client-urls="+cp.etcdURL,
		"--listen-peer-urls="+cp.peerURL,
		"--initial-advertise-peer-urls="+cp.peerURL,
		"--initial-cluster=default="+cp.peerURL,
		"--unsafe-no-fsync",
		"--quota-backend-bytes=8589934592",
		"--log-level=error",
	)
	if err != nil {
		return err
	}
	return cp.etcd.await(ctx, startTimeout, func() error {
		_, err := httpDo(ctx, http.MethodGet, cp.etcdURL+"/health", nil)
		return err
	})
}

func (cp *controlPlane) startAPIServer(ctx context.Context) error {
	host, port, err := net.SplitHostPort(cp.apiAddress)
	if err != nil {
		return err
	}
	flags := append([]string{
		"--etcd-servers=" + cp.etcdURL,
		"--bind-address=" + host,
		"--advertise-address=" + host,
		"--secure-port=" + port,
		"--endpoint-reconciler-type=none", // it refuses a loopback address
		"--tls-cert-file=" + cp.path("serving.crt"),
		"--tls-private-key-file=" + cp.path("serving.key"),
		"--token-auth-file=" + cp.path("tokens.csv"),
		"--authorization-mode=RBAC",
		"--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + cp.path("signing.key"),
		"--service-account-signing-key-file=" + cp.path("signing.key"),
		"--service-cluster-ip-range=10.96.0.0/16",
		"--audit-policy-file=" + cp.path("audit-policy.yaml"),
		"--audit-log-path=" + cp.path("audit.log"),
		"--audit-log-maxsize=100000", // in MB: marks are offsets, so never rotate
	}, cp.apiFlags...)

	// The server exits if its start-up hooks miss their own deadlines, as on a loaded machine.
	for attempt := 1; ; attempt++ {
		if cp.apiServer, err = cp.launch("kube-apiserver", flags...); err != nil {
			return err
		}
		err = cp.apiServer.await(ctx, startTimeout, func() error {
			return cp.admin.discovery.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
		})
		if err == nil || cp.apiServer.Running() || attempt == 3 {
			return err
		}
	}
}

// kill skips graceful shutdown: the data is thrown away, and open watches would delay it.
func (cp *controlPlane) kill() error {
	for _, p := range []*Process{cp.controllerManager, cp.apiServer, cp.etcd} {
		if p != nil {
			p.Kill()
		}
	}
	return nil
}

// RestartAPIServer kills kube-apiserver and waits until a new one is ready at the same address.
func (c *Cluster) RestartAPIServer(ctx context.Context) error {
	if !c.Local() {
		return fmt.Errorf("restart the API server: %w", ErrUnsupported)
	}
	c.local.apiServer.Kill()
	return c.local.startAPIServer(ctx)
}

// CompactEtcd drops all history from etcd. The API server's watch cache keeps some of its
// own, so to be sure that watches expire, also restart it or give it --watch-cache=false.
func (c *Cluster) CompactEtcd(ctx context.Context) error {
	if !c.Local() {
		return fmt.Errorf("compact etcd: %w", ErrUnsupported)
	}
	// A write (of the key "compaction", in base64) yields a revision that is not compacted yet.
	body, err := httpDo(ctx, http.MethodPost, c.local.etcdURL+"/v3/kv/put", strings.NewReader(`{"key": "Y29tcGFjdGlvbg=="}`))
	if err != nil {
		return err
	}
	var put struct{ Header struct{ Revision string } }
	if err := json.Unmarshal(body, &put); err != nil {
		return err
	}
	request := fmt.Sprintf(`{"revision": %q, "physical": true}`, put.Header.Revision)
	_, err = httpDo(ctx, http.MethodPost, c.local.etcdURL+"/v3/kv/compaction", strings.NewReader(request))
	return err
}
