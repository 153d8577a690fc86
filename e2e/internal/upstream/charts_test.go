package upstream

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"helm.sh/helm/v3/pkg/releaseutil"
	"helm.sh/helm/v3/pkg/strvals"
)

// render returns what Helm would install, given values as --set takes them.
func render(c packedChart, set string) (string, error) {
	loaded, err := loader.LoadArchive(bytes.NewReader(c.archive))
	if err != nil {
		return "", err
	}
	values, err := strvals.Parse(set)
	if err != nil {
		return "", err
	}
	if values, err = chartutil.ToRenderValues(loaded, values, chartutil.ReleaseOptions{Name: c.entry.Name, Namespace: "addon"}, nil); err != nil {
		return "", err
	}
	files, err := engine.Render(loaded, values)
	if err != nil {
		return "", err
	}
	_, _, err = releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
	return strings.Join(slices.Collect(maps.Values(files)), "\n"), err
}

func packed(t *testing.T, options Options, name string) packedChart {
	all := must[[]packedChart](t)(packCharts(options))
	return all[slices.IndexFunc(all, func(c packedChart) bool { return c.entry.Name == name })]
}

func TestEveryChartNamesImagesThatAreServed(t *testing.T) {
	for _, c := range must[[]packedChart](t)(packCharts(Options{})) {
		if c.fault != "" {
			continue
		}
		manifest := must[string](t)(render(c, ""))
		named := regexp.MustCompile(`image: (\S+):(\S+)`).FindAllStringSubmatch(manifest, -1)
		if len(named) == 0 && c.entry.AppVersion != "v1alpha1" {
			t.Errorf("%s names no image", c.entry.Name)
		}
		for _, image := range named {
			if _, ok := findImage(strings.Replace(must[name.Repository](t)(name.NewRepository(image[1])).Name(), "index.", "", 1), image[2]); !ok {
				t.Errorf("%s names %s:%s, which no registry has", c.entry.Name, image[1], image[2])
			}
		}
	}
}

func TestValuesTakeEffect(t *testing.T) {
	for _, test := range []struct{ chart, set, want string }{
		{"cilium", "k8sServicePort=7445", `KUBERNETES_SERVICE_PORT, value: "7445"`},
		{"cilium", "hubble.relay.enabled=true", "name: hubble-relay"},
		{"cilium", "kubeProxyReplacement=strict", "must be true or false"},
		{"cert-manager", "crds.enabled=true", "name: issuers.cert-manager.io"},
		{"cert-manager", "crd.enabled=true", "don't meet the specifications"},
		{"longhorn", "persistence.defaultClassReplicaCount=2", `numberOfReplicas: "2"`},
		{"longhorn", "defaultSettings.createDefaultDiskLabeledNodes=true", "create-default-disk-labeled-nodes: true"},
		{"metallb", "speaker.ignoreExcludeLB=true", "--ignore-exclude-lb"},
		{"traefik", "service.spec.loadBalancerIP=192.0.2.1", "loadBalancerIP: 192.0.2.1"},
		{"steward", "steward-etcd.replicas=4", "steward-etcd-3.steward-etcd"},
		{"steward", "steward-etcd.certManager.enabled=true", "exclude each other"},
		{"steward", "steward-etcd.certManager.enabled=true,steward-etcd.selfSignedCertificates.enabled=false", "steward-etcd-server-certs"},
		{"butler-addons", "config.defaultProviderConfigRef=harvester", "name: harvester"},
		{"butler-controller", "controller.webhooksEnabled=true", "vproviderconfig.kb.io"},
		{"butler-console", "ingress.enabled=true", "kind: Ingress"},
		{"hello", "replicaCount=many", "don't meet the specifications"},
		{"traefik", "replicas=2", "don't meet the specifications"},
	} {
		c := packed(t, Options{}, test.chart)
		got, err := render(c, test.set)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, test.want) || strings.Contains(must[string](t)(render(c, "")), test.want) {
			t.Errorf("%s: want %q with %s and only then; error %v", test.chart, test.want, test.set, err)
		}
	}
}

func TestOptionsReachTheChart(t *testing.T) {
	dir := t.TempDir()
	const definition = "{kind: CustomResourceDefinition, metadata: {name: from-the-directory}}"
	if err := os.WriteFile(filepath.Join(dir, "metallb.io_ipaddresspools.yaml"), []byte(definition), 0o600); err != nil {
		t.Fatal(err)
	}
	got := must[string](t)(render(packed(t, Options{CRDDir: dir, Realistic: true}, "metallb"), ""))
	for _, want := range []string{definition, "l2advertisements.metallb.io", "initialDelaySeconds: 10"} {
		if !strings.Contains(got, want) {
			t.Errorf("the manifest lacks %q", want)
		}
	}
}
