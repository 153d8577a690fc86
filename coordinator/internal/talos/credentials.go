package talos

import (
	"crypto/tls"
	stdx509 "crypto/x509"
	"fmt"
	"net/netip"
	"time"

	"github.com/siderolabs/crypto/x509"
	clientconfig "github.com/siderolabs/talos/pkg/machinery/client/config"
	"github.com/siderolabs/talos/pkg/machinery/config/generate/secrets"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/role"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

const adminLifetime = 365*24*time.Hour + backdate

// Kubeconfig returns a new admin kubeconfig, valid for a year, for the API server at an address.
func (c *Cluster) Kubeconfig(server netip.Addr) ([]byte, error) {
	if !server.IsValid() {
		return nil, fmt.Errorf("make a kubeconfig for %s: its API server has no address yet", c.spec.Cluster.Name)
	}
	ca, err := x509.NewCertificateAuthorityFromCertificateAndKey(c.bundle.Certs.K8s)
	if err != nil {
		return nil, fmt.Errorf("read the Kubernetes CA: %w", err)
	}
	start := c.bundle.Clock.Now()
	pair, err := x509.NewKeyPair(ca,
		x509.CommonName(constants.KubernetesAdminCertCommonName),
		x509.Organization(constants.KubernetesAdminCertOrganization),
		x509.NotBefore(start),
		x509.NotAfter(start.Add(adminLifetime)),
		x509.KeyUsage(stdx509.KeyUsageDigitalSignature),
		x509.ExtKeyUsage([]stdx509.ExtKeyUsage{stdx509.ExtKeyUsageClientAuth}),
	)
	if err != nil {
		return nil, fmt.Errorf("issue a Kubernetes admin certificate: %w", err)
	}
	name := c.spec.Cluster.Name
	admin := "admin@" + name
	return clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: apiServerURL(server), CertificateAuthorityData: c.bundle.Certs.K8s.Crt}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{admin: {ClientCertificateData: pair.CrtPEM, ClientKeyData: pair.KeyPEM}},
		Contexts:       map[string]*clientcmdapi.Context{admin: {Cluster: name, AuthInfo: admin, Namespace: "default"}},
		CurrentContext: admin,
	})
}

// Talosconfig returns a new admin talosconfig, valid for a year. Endpoints are the control planes' own
// addresses, never the VIP; the first is also the default node.
func (c *Cluster) Talosconfig(endpoints []netip.Addr) ([]byte, error) {
	pair, err := c.issue(role.Admin, adminLifetime)
	if err != nil {
		return nil, err
	}
	addresses := make([]string, len(endpoints))
	for i, endpoint := range endpoints {
		addresses[i] = endpoint.String()
	}
	name := c.spec.Cluster.Name
	talosconfig := clientconfig.NewConfig(name, addresses, c.bundle.Certs.OS.Crt, pair)
	talosconfig.Contexts[name].Nodes = addresses[:min(1, len(addresses))]
	return talosconfig.Bytes()
}

// ReaderCredentials returns the Talos CA and a new os:reader certificate and key, in PEM. They last as
// long as the CA, because replacing a file on a node takes a reboot.
func (c *Cluster) ReaderCredentials() (ca, cert, key []byte, err error) {
	pair, err := c.issue(role.Reader, secrets.CAValidityTime)
	if err != nil {
		return nil, nil, nil, err
	}
	return c.bundle.Certs.OS.Crt, pair.Crt, pair.Key, nil
}

// adminCertificate is issued for each connection, so that a long-lived process never outlives it.
func (c *Cluster) adminCertificate() (*tls.Certificate, error) {
	pair, err := c.issue(role.Admin, adminLifetime)
	if err != nil {
		return nil, err
	}
	certificate, err := tls.X509KeyPair(pair.Crt, pair.Key)
	return &certificate, err
}

func (c *Cluster) issue(r role.Role, lifetime time.Duration) (*x509.PEMEncodedCertificateAndKey, error) {
	pair, err := c.bundle.GenerateTalosAPIClientCertificateWithTTL(role.MakeSet(r), lifetime)
	if err != nil {
		return nil, fmt.Errorf("issue a Talos %s certificate: %w", r, err)
	}
	return pair, nil
}

func apiServerURL(address netip.Addr) string {
	return "https://" + netip.AddrPortFrom(address, constants.DefaultControlPlanePort).String()
}
