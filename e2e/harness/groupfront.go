package harness

import (
	"bytes"
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

const openShiftUserGroup = "user.openshift.io"

// startGroupFront starts the server that kube-controller-manager takes for the API server.
// OpenShift's garbage collector ignores Groups, and the stock one has no flag for that. So
// the front leaves their API group out of discovery, and redirects every other request.
func (cp *controlPlane) startGroupFront() (stop func() error, err error) {
	target := &url.URL{Scheme: "https", Host: cp.apiAddress}
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(cp.admin.Config))
	if err != nil {
		return nil, err
	}
	quiet := log.New(io.Discard, "", 0) // either end may be killed at any time
	mux := http.NewServeMux()
	mux.Handle("/apis", &httputil.ReverseProxy{
		Transport: transport,
		ErrorLog:  quiet,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Header.Del("Accept-Encoding")
		},
		ModifyResponse: hideOpenShiftGroups,
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", target.String()+r.URL.RequestURI())
		w.WriteHeader(http.StatusTemporaryRedirect)
	})

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	server := &http.Server{Handler: mux, ErrorLog: quiet, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.ServeTLS(listener, cp.path("serving.crt"), cp.path("serving.key")) }()

	front := clientcmdapi.Cluster{Server: "https://" + listener.Addr().String(), CertificateAuthorityData: cp.admin.Config.CAData}
	if cp.managerKubeconfig, err = writeKubeconfig(cp.dir, front, cp.admin.Config.BearerToken); err != nil {
		_ = server.Close()
		return nil, err
	}
	return server.Close, nil
}

// hideOpenShiftGroups edits an aggregated discovery document, which every supported server sends.
func hideOpenShiftGroups(response *http.Response) error {
	if response.StatusCode != http.StatusOK {
		return nil
	}
	defer response.Body.Close()
	var document struct {
		metav1.TypeMeta `json:",inline"`
		Items           []json.RawMessage `json:"items"`
	}
	if err := json.NewDecoder(response.Body).Decode(&document); err != nil {
		return err
	}
	document.Items = slices.DeleteFunc(document.Items, func(item json.RawMessage) bool {
		var group metav1.PartialObjectMetadata
		return json.Unmarshal(item, &group) == nil && group.Name == openShiftUserGroup
	})
	body, err := json.Marshal(document)
	response.Body = io.NopCloser(bytes.NewReader(body))
	response.Header.Del("Content-Length")
	return err
}
