package gitops

import (
	"encoding/pem"
	"strings"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
)

const (
	fluxNamespace = "flux-system"
	rootsSecret   = "furrow-ca-roots"
	rootsFile     = "ca-roots.yaml"
)

type manifest[Spec any] struct {
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Metadata   metadata `json:"metadata"`
	Spec       Spec     `json:"spec,omitzero"`
	// StringData is a Secret's.
	StringData map[string]string `json:"stringData,omitempty"`
}

type metadata struct {
	Name        string            `json:"name"`
	Namespace   string            `json:"namespace"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

type reference struct {
	Kind string `json:"kind,omitempty"`
	Name string `json:"name"`
}

type repositorySpec struct {
	Type          string    `json:"type,omitempty"`
	URL           string    `json:"url"`
	Interval      string    `json:"interval"`
	CertSecretRef reference `json:"certSecretRef,omitzero"`
}

type releaseSpec struct {
	// Flux finds the release by its name and storage namespace, and the defaults of both would miss it.
	ReleaseName      string `json:"releaseName"`
	TargetNamespace  string `json:"targetNamespace"`
	StorageNamespace string `json:"storageNamespace"`
	Chart            struct {
		Spec chartSpec `json:"spec"`
	} `json:"chart"`
	DependsOn  []reference `json:"dependsOn,omitempty"`
	Interval   string      `json:"interval"`
	Timeout    string      `json:"timeout"`
	MaxHistory int         `json:"maxHistory"`
	Values     tree        `json:"values,omitempty"`
	ValuesFrom []reference `json:"valuesFrom,omitempty"`
}

type chartSpec struct {
	Chart     string    `json:"chart"`
	Version   string    `json:"version"`
	SourceRef reference `json:"sourceRef"`
}

type kustomization struct {
	APIVersion string   `json:"apiVersion"`
	Kind       string   `json:"kind"`
	Resources  []string `json:"resources"`
}

// protected keeps the object when its file leaves Git, since a deleted HelmRelease uninstalls its release.
// It also keeps a ${NAME} in the values from being taken for a variable of Flux's.
func protected(name string) metadata {
	return metadata{Name: name, Namespace: fluxNamespace, Annotations: map[string]string{
		"kustomize.toolkit.fluxcd.io/prune": "disabled", "kustomize.toolkit.fluxcd.io/substitute": "disabled",
	}}
}

// helmRepository serves for registries too. With an OCIRepository Flux would add a digest to the chart's
// version, which many charts put in their pods' labels: adoption would restart them.
func helmRepository(addon addons.Addon, hasRoots bool) manifest[repositorySpec] {
	source := repositorySpec{URL: addon.Chart.Repository, Interval: "1h"}
	if strings.HasPrefix(source.URL, "oci://") {
		source.Type = "oci"
	}
	if hasRoots {
		source.CertSecretRef.Name = rootsSecret
	}
	return manifest[repositorySpec]{APIVersion: "source.toolkit.fluxcd.io/v1", Kind: "HelmRepository", Metadata: protected(addon.Name), Spec: source}
}

func helmRelease(addon addons.Addon, dependsOn []string, values values) manifest[releaseSpec] {
	release := releaseSpec{
		ReleaseName: addon.Name, TargetNamespace: addon.Namespace, StorageNamespace: addon.Namespace,
		Interval: "30m", Timeout: "10m", MaxHistory: 10, Values: values.public,
	}
	release.Chart.Spec = chartSpec{Chart: addon.Chart.Name, Version: addon.Chart.Version, SourceRef: reference{Kind: "HelmRepository", Name: addon.Name}}
	for _, name := range dependsOn {
		release.DependsOn = append(release.DependsOn, reference{Name: name})
	}
	if len(values.names) > 0 {
		// It is not optional, so that Flux waits for it rather than upgrade without those values.
		release.ValuesFrom = []reference{{Kind: "Secret", Name: valuesSecretName(addon)}}
	}
	return manifest[releaseSpec]{APIVersion: "helm.toolkit.fluxcd.io/v2", Kind: "HelmRelease", Metadata: protected(addon.Name), Spec: release}
}

func valuesSecretName(addon addons.Addon) string { return addon.Name + "-secret-values" }

func secret(name, key string, content []byte) manifest[struct{}] {
	return manifest[struct{}]{APIVersion: "v1", Kind: "Secret", Metadata: protected(name), StringData: map[string]string{key: string(content)}}
}

// certificatesIn leaves out whatever else a PEM file holds, such as a key.
func certificatesIn(content []byte) (certificates []byte) {
	for block, rest := pem.Decode(content); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certificates = append(certificates, pem.EncodeToMemory(block)...)
		}
	}
	return certificates
}
