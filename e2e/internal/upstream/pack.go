package upstream

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/furrow-dev/furrow/e2e/internal/faults"
)

//go:embed all:charts
var chartFiles embed.FS

// metadata is a Chart.yaml, and with its last two fields an entry of an index.
type metadata struct {
	APIVersion  string            `yaml:"apiVersion" json:"apiVersion"`
	Name        string            `yaml:"name" json:"name"`
	Description string            `yaml:"description" json:"description"`
	Version     string            `yaml:"version" json:"version"`
	AppVersion  string            `yaml:"appVersion" json:"appVersion"`
	KubeVersion string            `yaml:"kubeVersion" json:"kubeVersion"`
	Annotations map[string]string `yaml:"annotations,omitempty" json:"annotations,omitempty"`
	URLs        []string          `yaml:"urls,omitempty" json:"urls,omitempty"`
	Digest      string            `yaml:"digest,omitempty" json:"digest,omitempty"`
}

// packedChart is one version of a chart, ready to serve.
type packedChart struct {
	entry  metadata
	pinned bool
	// fault, if set, is the one under which this copy is served in place of the sound one.
	fault                faults.Name
	indexURL, archiveURL string
	archive              []byte
	// repository is set in place of the URLs for a chart in a registry.
	repository string
}

func packCharts(options Options) ([]packedChart, error) {
	var packed []packedChart
	for _, c := range charts() {
		files, err := readChart(c.name, options.CRDDir)
		if err != nil {
			return nil, fmt.Errorf("read chart %s: %w", c.name, err)
		}
		for _, r := range c.releases {
			one, err := packRelease(c, r, files, options.Realistic)
			if err != nil {
				return nil, fmt.Errorf("pack chart %s %s: %w", c.name, r.version, err)
			}
			packed = append(packed, one)
		}
		altered, err := packAltered(c, files, options.Realistic)
		if err != nil {
			return nil, fmt.Errorf("pack altered copies of chart %s: %w", c.name, err)
		}
		packed = append(packed, altered...)
	}
	return packed, nil
}

// packAltered makes the copies of the pinned version that faults serve, as a repackaging mirror might.
func packAltered(c chart, files map[string][]byte, realistic bool) ([]packedChart, error) {
	stricter := maps.Clone(files)
	stricter["values.schema.json"] = []byte(`{"type": "object", "required": ["siteLicence"]}`)
	refusing, schemaErr := packRelease(c, c.releases[0], stricter, realistic)
	c.kubeVersion = ">=1.99.0-0"
	tooNew, versionErr := packRelease(c, c.releases[0], files, realistic)
	refusing.fault, tooNew.fault = faults.ChartSchemaRefuses, faults.ChartTooNew
	return []packedChart{refusing, tooNew}, errors.Join(schemaErr, versionErr)
}

// readChart returns a chart's files by path, with the helpers that all charts share.
func readChart(name, crdDir string) (map[string][]byte, error) {
	helpers, err := chartFiles.ReadFile("charts/_lab.tpl")
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{"templates/_lab.tpl": helpers}
	root := "charts/" + name
	err = fs.WalkDir(chartFiles, root, func(file string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[strings.TrimPrefix(file, root+"/")], err = readChartFile(file, crdDir)
		}
		return err
	})
	dir, definitions := chartDefinitions(name)
	for _, d := range definitions {
		data, readErr := d.read(crdDir)
		files[dir+"/"+d.file()], err = data, errors.Join(err, readErr)
	}
	return files, err
}

func readChartFile(file, crdDir string) ([]byte, error) {
	if found, ok := findCRD(crdDir, path.Base(file)); ok && path.Base(path.Dir(file)) == "definitions" {
		return os.ReadFile(found)
	}
	return chartFiles.ReadFile(file)
}

func packRelease(c chart, r release, files map[string][]byte, realistic bool) (packedChart, error) {
	entry := metadata{
		APIVersion: "v2", Name: c.name, Description: "The lab's stand-in for the " + c.name + " chart",
		Version: r.version, AppVersion: r.appVersion, KubeVersion: c.kubeVersion,
		Annotations: map[string]string{"lab-profile": "fast"},
	}
	if realistic {
		entry.Annotations["lab-profile"] = "realistic"
	}
	var err error
	if files["Chart.yaml"], err = yaml.Marshal(entry); err != nil {
		return packedChart{}, err
	}
	archive, err := compress(c.name+"/", files)
	if err != nil {
		return packedChart{}, err
	}
	if repository, ok := strings.CutPrefix(c.repository, "oci://"); ok {
		return packedChart{entry: entry, pinned: r == c.releases[0], repository: repository + "/" + c.name, archive: archive}, nil
	}
	address := strings.ReplaceAll(c.archive, "VERSION", r.version)
	entry.URLs, entry.Digest = []string{address}, sha256Hex(archive)
	if !strings.HasPrefix(address, "https://") {
		address = c.repository + "/" + address
	}
	return packedChart{
		entry: entry, pinned: r == c.releases[0],
		indexURL: c.repository + "/index.yaml", archiveURL: address, archive: archive,
	}, nil
}

// compress returns a gzipped tar of files, each with the prefix before its name.
func compress(prefix string, files map[string][]byte) ([]byte, error) {
	var buffer bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&buffer, gzip.BestSpeed) // the level is valid
	archive := tar.NewWriter(zipped)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := addFile(archive, prefix+name, 0o644, files[name]); err != nil {
			return nil, err
		}
	}
	err := errors.Join(archive.Close(), zipped.Close())
	return buffer.Bytes(), err
}
