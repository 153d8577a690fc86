package kube

import (
	"fmt"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/furrow-dev/furrow/e2e/internal/talos/pki"
)

const requestTimeout = 10 * time.Second

func roots(cfg config.Provider) []byte {
	return pki.Roots(cfg.Cluster().IssuingCA(), cfg.Cluster().AcceptedCAs())
}

func bootstrapToken(cfg config.Provider) string {
	return cfg.Cluster().Token().ID() + "." + cfg.Cluster().Token().Secret()
}

// localServer is a control plane's own API server.
func localServer(cfg config.Provider) string {
	return fmt.Sprintf("https://localhost:%d", cfg.Cluster().LocalAPIServerPort())
}

// kubeletServer is where kubelet looks for the API.
func kubeletServer(cfg config.Provider) string {
	switch prism := cfg.Machine().Features().KubePrism(); {
	case prism.Enabled():
		return fmt.Sprintf("https://127.0.0.1:%d", prism.Port())
	case cfg.Machine().Type().IsControlPlane():
		return localServer(cfg)
	default:
		return cfg.Cluster().Endpoint().String()
	}
}

func kubeconfig(cfg config.Provider, server, user string, credentials clientcmdapi.AuthInfo) ([]byte, error) {
	cluster := cfg.Cluster().Name()
	name := user + "@" + cluster
	return clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{cluster: {Server: server, CertificateAuthorityData: roots(cfg)}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: &credentials},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: cluster, AuthInfo: name, Namespace: "default"}},
		CurrentContext: name,
	})
}

func certifiedKubeconfig(cfg config.Provider, server string, subject pki.Subject) ([]byte, error) {
	subject.Client = true
	pair, err := pki.Issue(cfg.Cluster().IssuingCA(), subject)
	if err != nil {
		return nil, err
	}
	return kubeconfig(cfg, server, subject.CommonName, clientcmdapi.AuthInfo{ClientCertificateData: pair.Crt, ClientKeyData: pair.Key})
}

// AdminKubeconfig makes a kubeconfig from a control plane's config alone.
func AdminKubeconfig(cfg config.Provider) ([]byte, error) {
	admin := cfg.Cluster().AdminKubeconfig()
	return certifiedKubeconfig(cfg, cfg.Cluster().Endpoint().String(),
		pki.Subject{CommonName: admin.CommonName(), Groups: []string{admin.CertOrganization()}, Lifetime: admin.CertLifetime()})
}

// adminAccess is Talos's own access from a control plane.
func adminAccess(cfg config.Provider, server string) (*rest.Config, error) {
	pair, err := pki.Issue(cfg.Cluster().IssuingCA(), pki.Subject{
		CommonName: constants.KubernetesTalosAdminCertCommonName, Groups: []string{constants.KubernetesAdminCertOrganization}, Client: true,
	})
	if err != nil {
		return nil, err
	}
	return &rest.Config{Host: server, QPS: -1, TLSClientConfig: rest.TLSClientConfig{CAData: roots(cfg), CertData: pair.Crt, KeyData: pair.Key}}, nil
}

func kubeletAccess(cfg config.Provider, server string) *rest.Config {
	return &rest.Config{Host: server, TLSClientConfig: rest.TLSClientConfig{CAData: roots(cfg), CertFile: kubeletCertificate, KeyFile: kubeletCertificate}}
}

// nodeClient is an admin's on a control plane. On a worker it is kubelet's, with kubelet's few rights,
// and fails until kubelet has its certificate.
func nodeClient(cfg config.Provider, server string) (*kubernetes.Clientset, error) {
	access := kubeletAccess(cfg, server)
	if cfg.Machine().Type().IsControlPlane() {
		var err error
		if access, err = adminAccess(cfg, server); err != nil {
			return nil, err
		}
	}
	return kubernetes.NewForConfig(access)
}
