package spec

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// clean is the file that most tests vary. They count on its line numbers.
const clean = `cluster:
  name: demo
  topology: ha
  controlPlane:
    replicas: 3
    cpu: 4
    memoryMB: 8192
    diskGB: 50
  workers:
    replicas: 2
    cpu: 2
    memoryMB: 4096
    diskGB: 40
    extraDisks:
      - sizeGB: 100
network:
  vip: 192.0.2.5
  loadBalancerPool:
    start: 192.0.2.10
    end: 192.0.2.20
talos:
  version: v1.12.1
providerConfig:
  harvester:
    kubeconfigPath: harvester.yaml
    networkName: default/vlan
    imageName: images/talos
`

const everyKeyFile = "testdata/every-key.yaml"

// edit returns clean with the first of each old text replaced by the new text after it.
func edit(oldNew ...string) string {
	text := clean
	for i := 0; i < len(oldNew); i += 2 {
		if !strings.Contains(text, oldNew[i]) {
			panic("the file lacks " + oldNew[i])
		}
		text = strings.Replace(text, oldNew[i], oldNew[i+1], 1)
	}
	return text
}

func parse(text string, opts ...Option) (File, error) {
	return Parse("c.yaml", []byte(text), "/clusters", opts...)
}

func mustParse(t *testing.T, text string, opts ...Option) File {
	t.Helper()
	f, err := parse(text, opts...)
	if err != nil {
		t.Fatalf("refused:\n%v\nthe file:\n%s", err, text)
	}
	return f
}

func mustRead(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func mustJSON(t *testing.T, v any) string {
	t.Helper()
	data, err := json.Marshal(v)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func problemsOf(t *testing.T, err error) []Problem {
	t.Helper()
	invalid, ok := errors.AsType[*Invalid](err)
	if !ok {
		t.Fatalf("got error %v, want *Invalid", err)
	}
	return invalid.Problems
}

func sameSpec(t *testing.T, want, got Spec) {
	t.Helper()
	if !reflect.DeepEqual(want, got) {
		t.Fatalf("spec (-want +got):\n%s", cmp.Diff(want, got, cmpopts.EquateComparable(netip.Addr{}, netip.Prefix{})))
	}
}

// roundTrips checks that a spec's JSON gives the same spec, both as JSON and as a cluster file in another directory.
func roundTrips(t *testing.T, s Spec) {
	t.Helper()
	data := []byte(mustJSON(t, s))
	var decoded Spec
	if err := json.Unmarshal(data, &decoded); err != nil {
		t.Fatal(err)
	}
	sameSpec(t, s, decoded)
	again, err := Parse("spec.json", data, "/elsewhere")
	if err != nil {
		t.Fatalf("the JSON is refused: %v\n%s", err, data)
	}
	sameSpec(t, s, again.Spec)
}

func toUTF16(text string, bigEndian bool) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		if bigEndian {
			unit = unit<<8 | unit>>8
		}
		data = append(data, byte(unit), byte(unit>>8))
	}
	return string(data)
}

func TestDefaults(t *testing.T) {
	f := mustParse(t, edit("  topology: ha\n", "", "    replicas: 3\n", "", "talos:\n  version: v1.12.1\n", ""))
	sameSpec(t, Spec{
		Provider: "harvester",
		Cluster: Cluster{
			Name: "demo", Topology: HA,
			ControlPlane: Pool{Replicas: 3, CPU: 4, MemoryMB: 8192, DiskGB: 50},
			Workers:      Pool{Replicas: 2, CPU: 2, MemoryMB: 4096, DiskGB: 40, ExtraDisks: []Disk{{SizeGB: 100}}},
		},
		Network: Network{
			PodCIDR: netip.MustParsePrefix("10.244.0.0/16"), ServiceCIDR: netip.MustParsePrefix("10.96.0.0/12"),
			VIP:              netip.MustParseAddr("192.0.2.5"),
			LoadBalancerPool: Range{netip.MustParseAddr("192.0.2.10"), netip.MustParseAddr("192.0.2.20")},
		},
		Talos:      Talos{Version: "v1.12.1"},
		Kubernetes: Kubernetes{Version: "1.34.3"},
		Addons:     Addons{CNI: Choice{"cilium"}, Storage: Choice{"longhorn"}, LoadBalancer: Choice{"metallb"}},
		Agent:      Agent{Mode: StaticPod},
		ProviderConfig: ProviderConfig{Harvester{
			KubeconfigPath: "/clusters/harvester.yaml", Namespace: "default", NetworkName: "default/vlan", ImageName: "images/talos",
		}},
	}, f.Spec)
	if len(f.Notes) > 0 {
		t.Errorf("got notes %v, want none", f.Notes)
	}
}

func TestOtherSpellingsGiveTheSameSpec(t *testing.T) {
	t.Setenv("HOME", "/clusters")
	want := mustParse(t, clean).Spec
	for name, text := range map[string]string{
		"BOM":                 "\ufeff" + clean,
		"CRLF":                strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                  strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16LE":            toUTF16("\ufeff"+clean, false),
		"UTF-16BE":            toUTF16("\ufeff"+clean, true),
		"UTF-16 without BOM":  toUTF16(clean, false),
		"Latin-1 comment":     "# caf\xe9\n" + clean,
		"document markers":    "---\n" + clean + "---\n",
		"tabs on idle lines":  edit("network:\n", "\t\n\t# addresses\nnetwork:\n"),
		"quoted number":       edit("8192", `"8192"`),
		"decimal point":       edit("8192", "8192.0"),
		"key case":            edit("controlPlane", "CONTROLPLANE", "vip", "VIP"),
		"choice case":         edit("topology: ha", "topology: HA"),
		"version prefixes":    edit("v1.12.1", "1.12.1") + "kubernetes: {version: v1.34.3}\n",
		"spaces":              edit("demo", `" demo "`, "192.0.2.5", "192.0.2.5\u00a0"),
		"home":                edit("harvester.yaml", "~/harvester.yaml"),
		"bare network name":   edit("default/vlan", "vlan"),
		"empty values":        edit("network:\n", "network:\n  podCIDR: ''\n  mtu: 0\n") + "addons:\nagent: {mode: null}\n",
		"alias":               edit("replicas: 2", "replicas: &two 2", "cpu: 2", "cpu: *two"),
		"merge":               "x-big: &big {cpu: 4, memoryMB: 1}\n" + edit("    cpu: 4\n", "    <<: *big\n"),
		"first merge wins":    "sizes: [&a {cpu: 4}, &b {CPU: 9}]\n" + edit("    cpu: 4\n", "    <<: [*a, *b]\n"),
		"older pool spelling": edit("  loadBalancerPool:\n    start: 192.0.2.10\n    end: 192.0.2.20\n", "") + "addons: {loadBalancer: {addressPool: 192.0.2.10 - 192.0.2.20}}",
		"JSON with tabs":      strings.ReplaceAll(mustJSON(t, want), ",", ",\n\t"),
	} {
		t.Run(name, func(t *testing.T) { sameSpec(t, want, mustParse(t, text).Spec) })
	}
}

func TestEveryKeyIsKeptOrNoted(t *testing.T) {
	f := mustParse(t, mustRead(t, everyKeyFile))
	site := newSiteDir(t).load("  patches:", "  patches:\n    - file: patch.yaml")
	kept := map[string]bool{}
	for _, s := range []Spec{f.Spec, site.Spec} {
		roundTrips(t, s)
		for _, c := range Changes(Spec{}, s) {
			key, _, _ := strings.Cut(strings.NewReplacer("[0]", "[]", "[1]", "[]").Replace(c.Key), ".Tier")
			kept[key] = kept[key] || c.To != "false" && c.To != ""
		}
	}
	// Keys that exclude each other have tests of their own.
	elsewhere := regexp.MustCompile(`^(addons\.(gitOps|overrides|charts|manifests)|backup)\b`)
	noted := fmt.Sprint(f.Notes)
	for _, path := range leaves(fileKeys(options{}), "") {
		if !kept[path] && !strings.Contains(noted, " "+path+": ") && !elsewhere.MatchString(path) {
			t.Errorf("%s is neither in the spec nor in a note", path)
		}
	}
	if text := mustJSON(t, f); strings.Contains(text, "s3cret") {
		t.Errorf("a secret is in %s", text)
	}
}

// leaves lists the paths of the single values at and below k. A table's one entry is called vm.
func leaves(k key, path string) []string {
	switch {
	case k.item != nil:
		return leaves(*k.item, path+"[]")
	case k.entry != nil:
		return []string{path + ".vm"}
	case k.keys == nil:
		return []string{path}
	}
	var paths []string
	for _, child := range k.keys {
		paths = append(paths, leaves(child, join(path, child.name))...)
	}
	return paths
}

func TestLoadResolvesPaths(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	if err := errors.Join(os.Mkdir("site", 0o700), os.WriteFile("site/c.yaml", []byte(clean), 0o600)); err != nil {
		t.Fatal(err)
	}
	for flag, want := range map[string]string{"": "site/harvester.yaml", "other.yaml": "other.yaml"} {
		f, err := Load("site/c.yaml", WithKubeconfig(flag))
		if got := f.Spec.ProviderConfig.Harvester.KubeconfigPath; err != nil || got != filepath.Join(dir, want) {
			t.Errorf("with flag %q got %q, %v, want %s in %s", flag, got, err, want, dir)
		}
	}
	mustParse(t, edit("    kubeconfigPath: harvester.yaml\n", ""), WithKubeconfig("/k"))
	for path, want := range map[string]string{"gone.yaml": "gone.yaml: cannot be read: no such file", "site": "is a directory", "/dev/zero": "1 MiB"} {
		_, err := Load(path)
		expect(t, problemsOf(t, err), want)
	}
}

func TestDiagnosisKeys(t *testing.T) {
	names := WithDiagnosisKeys([]string{"etcd", "cert-manager"}, []string{"VIPConflict"})
	got := mustParse(t, clean+"diagnosis: {deadlines: {ETCD: 1h 30m}, holdOffs: {vipconflict: 0s}}", names).Spec.Diagnosis
	want := Diagnosis{Deadlines: map[string]Duration{"etcd": Duration(90 * time.Minute)}, HoldOffs: map[string]Duration{"VIPConflict": 0}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	_, err := parse(clean+"diagnosis:\n  deadlines: {certmanager: 1m, etcd: 90}\n  holdOffs: {other: -1s}", names)
	expect(t, problemsOf(t, err), ":29: diagnosis.deadlines.certmanager: ...did you mean cert-manager?",
		":29: diagnosis.deadlines.etcd: ...with the unit", ":30: ...use one of VIPConflict", ":30: ...0s or more")
}

func TestChanges(t *testing.T) {
	old := mustParse(t, clean).Spec
	next := mustParse(t, edit("replicas: 2", "replicas: 5", "  vip: 192.0.2.5\n", "", "sizeGB: 100", "sizeGB: 100\n      - sizeGB: 7")+
		"addons: {console: {enabled: false}}\ndiagnosis: {deadlines: {vm: 90s}}\nmultiTenancyMode: enforced").Spec
	want := []Change{
		{"addons.console.enabled", "", "false"},
		{"cluster.workers.extraDisks[1].sizeGB", "", "7"},
		{"cluster.workers.replicas", "2", "5"},
		{"diagnosis.deadlines.vm", "", "1m30s"},
		{"multiTenancyMode", "", "Enforced"},
		{"network.vip", "192.0.2.5", ""},
	}
	if diff := cmp.Diff(want, Changes(old, next)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if got := Changes(next, next); got != nil {
		t.Errorf("got %v between equal specs", got)
	}
}
