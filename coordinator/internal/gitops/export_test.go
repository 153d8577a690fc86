package gitops

import (
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"helm.sh/helm/v3/pkg/chartutil"
	"sigs.k8s.io/yaml"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// cluster is the example with a local chart, a chart with secrets, and a file of roots that also holds a key.
func cluster(t *testing.T) spec.File {
	file, err := spec.Load("../../../manifests/examples/ha.yaml", spec.WithoutLocalFiles())
	check(t, err)
	file.Contents = spec.Contents{
		"chart":  []byte("an archive"),
		"values": []byte("db: {password: hush-1, port: 5432}\nenv: [{name: A, value: b}, {name: API_TOKEN, value: hush-2}]"),
		"roots": append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: []byte("root")}),
			pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: []byte("key")})...),
	}
	file.Spec.Network.CARoots = []spec.LocalFile{{Path: "roots.pem", SHA256: "roots"}}
	file.Spec.Addons.Charts = []spec.UserAddon{
		{Name: "local", DependsOn: []string{"traefik"}, AddonSource: spec.AddonSource{Path: spec.LocalFile{Path: "./chart", SHA256: "chart"}}},
		{Name: "shop", Chart: "store", Namespace: "sales", DependsOn: []string{"local"}, AddonSource: spec.AddonSource{
			Repository: "oci://registry.example.com/charts", Version: "1.2.3", ValuesFile: spec.LocalFile{Path: "values.yaml", SHA256: "values"},
			Values: `{"url":"postgres://shop:hush-3@db","id":12345678901234567,"mode":"on","gone":null}`,
		}},
	}
	return file
}

func export(t *testing.T, private ...string) Export {
	file := cluster(t)
	e, err := New(t.Context(), file.Spec, file.Contents, private)
	check(t, err)
	return e
}

func document[Spec any](t *testing.T, documents []byte, kind, name string) manifest[Spec] {
	t.Helper()
	for text := range strings.SplitSeq(string(documents), "---\n") {
		var m manifest[Spec]
		if yaml.Unmarshal([]byte(text), &m) == nil && m.Kind == kind && m.Metadata.Name == name {
			return m
		}
	}
	t.Fatalf("no %s %s in:\n%s", kind, name, documents)
	return manifest[Spec]{}
}

func TestFluxGetsTheValuesThatFurrowInstalls(t *testing.T) {
	file := cluster(t)
	plan, err := addons.Plan(file.Spec)
	check(t, err)
	for _, private := range [][]string{nil, {"cilium", "shop"}} {
		e := export(t, private...)
		for _, addon := range plan {
			if !addon.IsChart() || addon.Name == "local" {
				continue
			}
			addon, err = addon.Load(t.Context(), file.Contents)
			check(t, err)
			release := document[releaseSpec](t, e.files[addon.Name+".release.yaml"], "HelmRelease", addon.Name).Spec
			got := chartutil.Values{}
			for _, from := range release.ValuesFrom {
				got, err = chartutil.ReadValues([]byte(document[struct{}](t, e.secrets, "Secret", from.Name).StringData["values.yaml"]))
				check(t, err)
			}
			want, err := chartutil.ReadValues(addon.Values)
			check(t, err)
			if diff := cmp.Diff(tree(want), chartutil.MergeTables(release.Values, got)); diff != "" {
				t.Errorf("values of %s with private %v (-want +got):\n%s", addon.Name, private, diff)
			}
		}
	}
}

func TestRelease(t *testing.T) {
	e := export(t)
	text := e.files["shop.release.yaml"]
	release := document[releaseSpec](t, text, "HelmRelease", "shop")
	got := []any{
		release.Spec.ReleaseName, release.Spec.TargetNamespace, release.Spec.StorageNamespace, release.Spec.Chart.Spec, release.Spec.DependsOn,
		release.Metadata.Annotations["kustomize.toolkit.fluxcd.io/prune"], document[repositorySpec](t, text, "HelmRepository", "shop").Spec,
	}
	want := []any{
		"shop", "sales", "sales", chartSpec{"store", "1.2.3", reference{"HelmRepository", "shop"}}, []reference{{Name: "cilium"}, {Name: "traefik"}},
		"disabled", repositorySpec{"oci", "oci://registry.example.com/charts", "1h", reference{Name: "furrow-ca-roots"}},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if !strings.Contains(string(text), "id: 12345678901234567\n") {
		t.Errorf("a number lost digits:\n%s", text)
	}
	if last := e.Kept[len(e.Kept)-1]; last.Name != "local" || !strings.Contains(last.Remedy, "helm push") {
		t.Errorf("the local chart is not named with a way round: %+v", e.Kept)
	}
}

func TestSecretsStayOutOfGit(t *testing.T) {
	e := export(t)
	for name, content := range e.files {
		if text := string(content); strings.Contains(text, "hush-") || strings.Contains(text, "PRIVATE KEY") {
			t.Errorf("%s holds a secret:\n%s", name, text)
		}
	}
	got := map[string][]string{}
	for _, release := range e.Releases {
		if release.SecretValues != nil {
			got[release.Name] = release.SecretValues
		}
	}
	if diff := cmp.Diff(map[string][]string{"shop": {"db.password", "env", "url"}}, got); diff != "" {
		t.Errorf("secret values (-want +got):\n%s", diff)
	}
	if values := document[releaseSpec](t, export(t, "shop").files["shop.release.yaml"], "HelmRelease", "shop").Spec.Values; values != nil {
		t.Errorf("a private addon's file has the values %v", values)
	}
}

func TestWrite(t *testing.T) {
	e, root := export(t), t.TempDir()
	dir, secrets := filepath.Join(root, "fleet", "addons"), filepath.Join(root, "secrets.yaml")
	check(t, os.MkdirAll(filepath.Join(root, "fleet", ".git"), 0o700))
	check(t, os.Symlink("fleet", filepath.Join(root, "link")))
	refused := func(to Destination, says string) {
		t.Helper()
		if err := e.Write(to); !errors.As(err, new(InputError)) || !strings.Contains(err.Error(), says) {
			t.Errorf("Write(%+v) = %v, want an input error with %q", to, err, says)
		}
	}
	refused(Destination{Dir: dir}, "shop (db.password, env, url)")
	refused(Destination{Dir: dir, SecretsFile: filepath.Join(root, "link", "elsewhere", "secrets.yaml")}, "goes to Git")
	if _, err := os.Stat(dir); err == nil {
		t.Error("a refused export wrote files")
	}

	to := Destination{Dir: dir, SecretsFile: secrets}
	check(t, e.Write(to))
	check(t, e.Write(to))
	edited := filepath.Join(dir, "cilium.release.yaml")
	check(t, os.WriteFile(edited, []byte("mine"), 0o600))
	check(t, os.Chmod(secrets, 0o644))
	refused(to, edited)
	to.Replace = true
	check(t, e.Write(to))
	if content, _ := os.ReadFile(edited); string(content) == "mine" {
		t.Error("Replace left the file as it was")
	}
	if info, err := os.Stat(secrets); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("others can read the secrets: %v, %v", info, err)
	}
}
