package talos

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config/config"
	"github.com/siderolabs/talos/pkg/machinery/config/types/cri"
	"github.com/siderolabs/talos/pkg/machinery/config/types/meta"
	"github.com/siderolabs/talos/pkg/machinery/config/types/v1alpha1"

	"github.com/furrow-dev/furrow/coordinator/internal/images"
)

// Mirror says where a node pulls Furrow's own images from. Without endpoints there is no mirror.
type Mirror struct {
	// Endpoints are URLs such as https://192.0.2.1:5000, tried in order.
	Endpoints []string
	// CA is the PEM root of the endpoints' certificates.
	CA []byte
}

// documents returns the mirror's document, if it has endpoints.
func (m Mirror) documents() ([]config.Document, error) {
	if len(m.Endpoints) == 0 {
		return nil, nil
	}
	if len(m.CA) > 0 && !x509.NewCertPool().AppendCertsFromPEM(m.CA) {
		return nil, errors.New("the mirror's CA is not a valid PEM certificate")
	}
	mirror := cri.NewRegistryMirrorConfigV1Alpha1(images.Host)
	mirror.RegistrySkipFallback = new(true)
	for i, endpoint := range m.Endpoints {
		u, err := url.Parse(endpoint)
		if err != nil || u.Scheme != "https" || u.Host == "" {
			return nil, fmt.Errorf("mirror endpoint %q is not an https URL", endpoint)
		}
		if slices.Index(m.Endpoints, endpoint) == i {
			mirror.RegistryEndpoints = append(mirror.RegistryEndpoints, cri.RegistryEndpoint{EndpointURL: meta.URL{URL: u}})
		}
	}
	return []config.Document{mirror}, nil
}

// trustIn gives the main document the CA of each endpoint, and drops that of each former one. Talos
// looks TLS settings up by the endpoint's host and port. They cannot go in RegistryTLSConfig documents:
// on one without a client identity, Talos 1.12.1's registry controller panics (siderolabs/talos#12571).
func (m Mirror) trustIn(base *v1alpha1.Config, former []string) {
	registries := &base.MachineConfig.MachineRegistries //nolint:staticcheck // see above
	for _, endpoint := range former {
		delete(registries.RegistryConfig, hostOf(endpoint))
	}
	for _, endpoint := range m.Endpoints {
		if registries.RegistryConfig == nil {
			registries.RegistryConfig = map[string]*v1alpha1.RegistryConfig{}
		}
		registries.RegistryConfig[hostOf(endpoint)] = &v1alpha1.RegistryConfig{RegistryTLS: &v1alpha1.RegistryTLSConfig{TLSCA: m.CA}}
	}
}

func hostOf(endpoint string) string {
	host, _, _ := strings.Cut(strings.TrimPrefix(endpoint, "https://"), "/")
	return host
}

// replaceIn returns the documents with this mirror's in place of the one they hold.
func (m Mirror) replaceIn(documents []config.Document) ([]config.Document, error) {
	added, err := m.documents()
	kept := slices.DeleteFunc(slices.Clone(documents), func(document config.Document) bool {
		mirror, ok := document.(*cri.RegistryMirrorConfigV1Alpha1)
		return ok && mirror.Name() == images.Host
	})
	return append(kept, added...), err
}

// mirrorEndpoints is never nil.
func mirrorEndpoints(documents []config.Document) []string {
	endpoints := []string{}
	for _, document := range documents {
		if mirror, ok := document.(*cri.RegistryMirrorConfigV1Alpha1); ok && mirror.Name() == images.Host {
			for _, endpoint := range mirror.Endpoints() {
				endpoints = append(endpoints, endpoint.Endpoint())
			}
		}
	}
	return endpoints
}
