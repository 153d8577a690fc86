package talos

import (
	"fmt"
	"net/url"
	"slices"

	"github.com/siderolabs/talos/pkg/machinery/config/config"
	"github.com/siderolabs/talos/pkg/machinery/config/types/cri"
	"github.com/siderolabs/talos/pkg/machinery/config/types/meta"

	"github.com/furrow-dev/furrow/coordinator/internal/images"
)

// Mirror says where a node pulls Furrow's own images from. Without endpoints there is no mirror.
type Mirror struct {
	// Endpoints are URLs such as https://192.0.2.1:5000, tried in order.
	Endpoints []string
	// CA is the PEM root of the endpoints' certificates.
	CA []byte
}

// documents returns the mirror and, as Talos looks up TLS settings by the endpoint's host and port and
// not by the registry's name, one TLS document for each endpoint.
func (m Mirror) documents() ([]config.Document, error) {
	if len(m.Endpoints) == 0 {
		return nil, nil
	}
	mirror := cri.NewRegistryMirrorConfigV1Alpha1(images.Host)
	mirror.RegistrySkipFallback = new(true)
	documents := []config.Document{mirror}
	seen := map[string]bool{}
	for _, endpoint := range m.Endpoints {
		u, err := url.Parse(endpoint)
		if err != nil || u.Scheme != "https" || u.Host == "" {
			return nil, fmt.Errorf("mirror endpoint %q is not an https URL", endpoint)
		}
		if seen[u.Host] {
			continue
		}
		seen[u.Host] = true
		mirror.RegistryEndpoints = append(mirror.RegistryEndpoints, cri.RegistryEndpoint{EndpointURL: meta.URL{URL: u}})
		if len(m.CA) > 0 {
			trust := cri.NewRegistryTLSConfigV1Alpha1(u.Host)
			trust.TLSCA = string(m.CA)
			documents = append(documents, trust)
		}
	}
	return documents, nil
}

// replaceIn returns the documents with this mirror in place of the one they hold.
func (m Mirror) replaceIn(documents []config.Document) ([]config.Document, error) {
	added, err := m.documents()
	if err != nil {
		return nil, err
	}
	hosts := map[string]bool{}
	for _, endpoint := range slices.Concat(mirrorEndpoints(documents), mirrorEndpoints(added)) {
		if u, err := url.Parse(endpoint); err == nil {
			hosts[u.Host] = true
		}
	}
	kept := slices.DeleteFunc(slices.Clone(documents), func(document config.Document) bool {
		switch d := document.(type) {
		case *cri.RegistryMirrorConfigV1Alpha1:
			return d.Name() == images.Host
		case *cri.RegistryTLSConfigV1Alpha1:
			return hosts[d.Name()]
		}
		return false
	})
	return append(kept, added...), nil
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
