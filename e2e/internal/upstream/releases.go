package upstream

import (
	"bytes"
	_ "embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strings"
	"text/template"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/faults"
)

// assetHost is where GitHub sends a client for the files of a release.
const assetHost = "release-assets.githubusercontent.com"

//go:embed provider.yaml
var providerTemplate string

// serveFile answers for HOST/PATH: a file of a GitHub release, or of a chart repository.
func (s *server) serveFile(w http.ResponseWriter, r *http.Request, address string) {
	host, rest, _ := strings.Cut(address, "/")
	project, asset, isRelease := strings.Cut(rest, "/releases/download/")
	if !isRelease || path.Ext(asset) != ".yaml" || host != "github.com" && host != assetHost {
		s.serveCharts(w, r, "https://"+address)
		return
	}
	if host != assetHost {
		s.log.Request("manifest-fetch", "https://"+withoutPort(r.Host)+r.URL.Path, origin(r))
	}
	version, file, _ := strings.Cut(asset, "/")
	data, err := releaseFile(project, version, file, s.options.CRDDir)
	switch name := path.Base(project); {
	case s.faults.Has(faults.ChartRepositoryDown, name):
		http.Error(w, http.StatusText(http.StatusServiceUnavailable), http.StatusServiceUnavailable)
	case err != nil || s.faults.Has(faults.ChartMissing, name):
		http.NotFound(w, r)
	case withoutPort(r.Host) == "github.com":
		http.Redirect(w, r, "https://"+assetHost+"/"+rest, http.StatusFound)
	default:
		w.Header().Set("Content-Type", "application/octet-stream")
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
	}
}

func releaseFile(project, version, file, crdDir string) ([]byte, error) {
	if project == "kubernetes-sigs/gateway-api" && slices.Contains([]string{"v1.4.1", "v1.4.0"}, version) && file == "experimental-install.yaml" {
		const annotations = `annotations: {api-approved.kubernetes.io: "unapproved, a stand-in", ` +
			"gateway.networking.k8s.io/bundle-version: %s, gateway.networking.k8s.io/channel: experimental}"
		return joinDefinitions(gatewayDefinitions(), "", fmt.Sprintf(annotations, version))
	}
	for _, p := range providers() {
		switch p.Version = version; {
		case p.project != project || !slices.Contains(p.versions, version):
		case file == "metadata.yaml":
			return []byte("apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3\nkind: Metadata\nreleaseSeries:\n  - " + p.series + "\n"), nil
		case file == p.file:
			return p.components(crdDir)
		}
	}
	return nil, fs.ErrNotExist
}

func (p provider) components(crdDir string) ([]byte, error) {
	parsed, err := template.New(p.file).Funcs(template.FuncMap{"lower": strings.ToLower}).Parse(providerTemplate)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	if err := parsed.Execute(&text, p); err != nil {
		return nil, err
	}
	definitions, err := joinDefinitions(p.definitions, crdDir, "labels: {cluster.x-k8s.io/provider: "+p.Label+", "+p.contract+"}")
	namespace, rest, _ := bytes.Cut(text.Bytes(), []byte("---\n"))
	return slices.Concat(namespace, definitions, []byte("---\n"), rest), err
}

// joinDefinitions returns CRDs as YAML documents, each with one more line of metadata.
func joinDefinitions(definitions []definition, crdDir, line string) ([]byte, error) {
	var all []byte
	for _, d := range definitions {
		data, err := d.read(crdDir)
		if err != nil {
			return nil, err
		}
		data = bytes.Replace(bytes.TrimPrefix(data, []byte("---\n")), []byte("\nmetadata:\n"), []byte("\nmetadata:\n  "+line+"\n"), 1)
		all = slices.Concat(all, []byte("---\n"), data)
	}
	return all, nil
}
