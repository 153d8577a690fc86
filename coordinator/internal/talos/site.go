package talos

import (
	"bytes"
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"strings"

	"github.com/siderolabs/crypto/x509"
	"github.com/siderolabs/talos/pkg/machinery/config/config"
	"github.com/siderolabs/talos/pkg/machinery/config/types/cri"
	"github.com/siderolabs/talos/pkg/machinery/config/types/meta"
	"github.com/siderolabs/talos/pkg/machinery/config/types/security"
	"github.com/siderolabs/talos/pkg/machinery/config/types/v1alpha1"

	"github.com/furrow-dev/furrow/coordinator/internal/images"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

// shapeSite sets the proxy and the discovery service.
func shapeSite(base *v1alpha1.Config, s spec.Spec, address netip.Prefix) {
	if p := s.Network.Proxy; !p.IsZero() {
		direct := append(s.NoProxy(), images.Host, address.Masked().String())
		env := map[string]string{"https_proxy": string(cmp.Or(p.HTTPS, p.HTTP)), "no_proxy": strings.Join(direct, ",")}
		if p.HTTP != "" {
			env["http_proxy"] = string(p.HTTP)
		}
		base.MachineConfig.MachineEnv = env
	}
	switch discovery, service := base.ClusterConfig.ClusterDiscoveryConfig, s.Talos.DiscoveryService; service {
	case "":
	case spec.None:
		discovery.DiscoveryEnabled = new(false)
	default:
		discovery.DiscoveryRegistries.RegistryService.RegistryEndpoint = service
	}
}

func rootDocuments(roots []spec.LocalFile, files spec.Contents) []config.Document {
	if len(roots) == 0 {
		return nil
	}
	trusted := security.NewTrustedRootsConfigV1Alpha1()
	trusted.MetaName = "furrow-ca-roots"
	for _, root := range roots {
		trusted.Certificates += string(bytes.TrimSpace(files[root.SHA256])) + "\n"
	}
	return []config.Document{trusted}
}

// registryDocuments holds the user's mirrors and logins.
func registryDocuments(r spec.Registries, files spec.Contents) ([]config.Document, error) {
	var documents []config.Document
	for _, m := range r.Mirrors {
		mirror := cri.NewRegistryMirrorConfigV1Alpha1(m.Registry)
		mirror.RegistrySkipFallback = ifTrue(m.SkipFallback)
		for _, endpoint := range m.Endpoints {
			u, err := url.Parse(endpoint)
			if err != nil {
				return nil, fmt.Errorf("read the mirror of %s: %w", m.Registry, err)
			}
			mirror.RegistryEndpoints = append(mirror.RegistryEndpoints,
				cri.RegistryEndpoint{EndpointURL: meta.URL{URL: u}, EndpointOverridePath: ifTrue(m.OverridePath)})
		}
		documents = append(documents, mirror)
	}
	for _, h := range r.Hosts {
		if h.Username != "" {
			login := cri.NewRegistryAuthConfigV1Alpha1(h.Host)
			login.RegistryUsername, login.RegistryPassword = h.Username, strings.TrimRight(string(files[h.PasswordFile.SHA256]), "\r\n")
			documents = append(documents, login)
		}
	}
	return documents, nil
}

// trustRegistries puts TLS settings in the main document, for the reason that Mirror.trustIn gives.
func trustRegistries(base *v1alpha1.Config, hosts []spec.RegistryHost, files spec.Contents) {
	settings := map[string]*v1alpha1.RegistryConfig{}
	for _, h := range hosts {
		tls := &v1alpha1.RegistryTLSConfig{TLSCA: files[h.CAFile.SHA256], TLSInsecureSkipVerify: ifTrue(h.InsecureSkipVerify)}
		if !h.CertFile.IsZero() {
			tls.TLSClientIdentity = &x509.PEMEncodedCertificateAndKey{Crt: files[h.CertFile.SHA256], Key: files[h.KeyFile.SHA256]}
		}
		if tls.TLSCA != nil || h.InsecureSkipVerify || tls.TLSClientIdentity != nil {
			settings[h.Host] = &v1alpha1.RegistryConfig{RegistryTLS: tls}
		}
	}
	if len(settings) > 0 {
		base.MachineConfig.MachineRegistries.RegistryConfig = settings //nolint:staticcheck // see Mirror.trustIn
	}
}

// ifTrue leaves false out of the config.
func ifTrue(b bool) *bool {
	if !b {
		return nil
	}
	return &b
}
