package spec

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/furrow-dev/furrow/coordinator/internal/pki"
	"github.com/furrow-dev/furrow/harvester"
)

// siteDir holds the files that testdata/site.yaml names.
type siteDir struct {
	t    *testing.T
	path string
}

func newSiteDir(t *testing.T) siteDir {
	d := siteDir{t, t.TempDir()}
	for _, prefix := range []string{"", "other-"} {
		authority, err := pki.NewAuthority("site")
		if err != nil {
			t.Fatal(err)
		}
		d.write(prefix+"ca.pem", string(authority.CertPEM))
		d.write(prefix+"key.pem", string(authority.KeyPEM))
	}
	d.write("password", "open sesame\n")
	d.write("patch.yaml", "machine: {}\n\ncluster: {}\n")
	return d
}

func (d siteDir) write(name, contents string) {
	d.t.Helper()
	path := filepath.Join(d.path, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		d.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(contents), 0o600); err != nil {
		d.t.Fatal(err)
	}
}

// text is testdata/site.yaml with the first of each old text replaced by the new text after it.
func (d siteDir) text(oldNew ...string) string {
	text := mustRead(d.t, "testdata/site.yaml")
	for pair := range slices.Chunk(oldNew, 2) {
		if !strings.Contains(text, pair[0]) {
			d.t.Fatalf("the file lacks %q", pair[0])
		}
		text = strings.Replace(text, pair[0], pair[1], 1)
	}
	return text
}

func (d siteDir) parse(oldNew ...string) (File, error) {
	return Parse("c.yaml", []byte(d.text(oldNew...)), d.path)
}

func (d siteDir) load(oldNew ...string) File {
	d.t.Helper()
	f, err := d.parse(oldNew...)
	if err != nil {
		d.t.Fatal(err)
	}
	return f
}

func TestNodesOfPools(t *testing.T) {
	s := newSiteDir(t).load().Spec
	var got []string
	for _, n := range s.Nodes() {
		var classes []string
		for _, v := range n.Volumes {
			classes = append(classes, v.StorageClass)
		}
		got = append(got, fmt.Sprint(n.Name, " ", n.Pool, " ", n.Address, " ", n.MAC, " ", n.Schedulable, n.Labels, n.Taints, classes))
	}
	if diff := cmp.Diff([]string{
		"site-cp-0 cp 192.0.2.21/24 02:00:00:00:00:21 false map[] [] [slow]",
		"site-cp-1 cp 192.0.2.22/24 02:00:00:00:00:22 false map[] [] [slow]",
		"site-cp-2 cp 192.0.2.23/24 02:00:00:00:00:2a false map[] [] [slow]",
		"site-worker-0 worker 192.0.2.31/24 02:00:00:00:00:31 true map[Tier:Web] [busy=often:PreferNoSchedule] [slow]",
		"site-disks-0 disks 192.0.2.41/24 02:00:00:00:00:41 false map[Tier:Storage node.kubernetes.io/storage:] [dedicated=storage:NoSchedule] [fastest fast]",
	}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if storage := s.StorageNodes(); len(storage) != 2 || storage[1].Name != "site-disks-0" || fmt.Sprint(s.Taints()) != "[dedicated=storage:NoSchedule]" {
		t.Errorf("got the storage nodes %v and the taints %v, want both workers and one taint", storage, s.Taints())
	}
	if s.Talos.Schematic != harvester.DefaultSchematic {
		t.Errorf("got the schematic %q for an imported image, want the default", s.Talos.Schematic)
	}
}

func TestControlPlanesWorkWhenEveryWorkerIsTainted(t *testing.T) {
	f := newSiteDir(t).load("PreferNoSchedule", "NoExecute")
	expect(t, f.Notes, "cluster.controlPlane: ...every worker is tainted")
	for _, n := range f.Spec.Nodes() {
		if n.Schedulable != (n.Role == ControlPlane) {
			t.Errorf("%s is schedulable: %t", n.Name, n.Schedulable)
		}
	}
}

func TestSiteProblems(t *testing.T) {
	d := newSiteDir(t)
	for want, change := range map[string][]string{
		":12: cluster.controlPlane.addresses: lists 2, and replicas is 3": {", 192.0.2.23/24", ""},
		"addresses[0]: 192.0.2.41 has no prefix length":                   {"192.0.2.41/24", "192.0.2.41"},
		"addresses[0]: ...first or last address":                          {"192.0.2.41/24", "192.0.2.255/24"},
		"is also cluster.workers.addresses[1]":                            {"192.0.2.41/24", "192.0.2.32/24"},
		"is also network.vip":                                             {"192.0.2.41/24", "192.0.2.5/24"},
		"is also network.gateway":                                         {"192.0.2.41/24", "192.0.2.1/24"},
		"inside the load balancer pool":                                   {"192.0.2.41/24", "192.0.2.15/24"},
		"is not in 192.0.2.0/24, the first control plane's":               {"192.0.2.41/24", "192.0.2.41/25"},
		"network.gateway: 198.51.100.1 is not in":                         {"gateway: 192.0.2.1", "gateway: 198.51.100.1"},
		"network.vip: 198.51.100.5 is not in":                             {"192.0.2.5", "198.51.100.5"},
		"network.addressing: ...did you mean static?":                     {"addressing: static", "addressing: statik"},
		"macs[0]: ...is also cluster.controlPlane.macs[2]":                {"00:41", "00:2a"},
		"macs[0]: ...multicast":                                           {"02:00:00:00:00:41", "01:00:00:00:00:41"},
		"cluster.controlPlane.macs: lists 2":                              {`, "02:00:00:00:00:2A"`, ""},
		"workerPools[0].name: cp already names":                           {"name: disks", "name: cp", "      pool: disks\n      node: site-disks-0\n", ""},
		"a worker may not give itself this label":                         {"node.kubernetes.io/storage", "node-role.kubernetes.io/storage"},
		`labels.Tier: "a b" is not a valid value`:                         {"Tier: Web", "Tier: a b"},
		"taints[0].key: names under furrow.dev/":                          {"key: busy", "key: furrow.dev/upgrading"},
		"network.vipMode: talos needs a VIP":                              {"  vip: 192.0.2.5\n", ""},
		"network.proxy.https: is not a plain http":                        {"http://user", "user"},
		"noProxy[0]: ...one host":                                         {"[.example.com]", "a.example.com,b.example.com"},
		"endpoints[0]: holds a login":                                     {"https://mirror", "https://user:hunter2@mirror"},
		"hosts[0]: has TLS settings":                                      {"https://mirror", "http://mirror"},
		"caRoots[0]: ...gone.pem\" cannot be read: no such file":          {"[ca.pem]", "gone.pem"},
		"caRoots[0]: ...holds no PEM certificate":                         {"[ca.pem]", "[password]"},
		"caRoots[0]: ...PRIVATE KEY\"; keep only":                         {"[ca.pem]", "[key.pem]"},
		"caRoots[0]: ...is a directory":                                   {"[ca.pem]", "[.]"},
		"keyFile: is not the key of certFile":                             {"key.pem", "other-key.pem"},
		"keyFile: is missing, and certFile needs it":                      {"      keyFile: key.pem\n", ""},
		"username: is missing, and passwordFile needs it":                 {"      username: nodes\n", ""},
		"passwordFile: holds more than one line":                          {"passwordFile: password", "passwordFile: patch.yaml"},
		"patches[0].pool: there is no pool disk; did you mean disks?":     {"pool: disks", "pool: disk"},
		"patches[0].node: there is no node site-disks-1":                  {"site-disks-0", "site-disks-1"},
		"patches[0]: has both":                                            {"      patch:", "      file: patch.yaml\n      patch:"},
	} {
		t.Run(want, func(t *testing.T) {
			_, err := d.parse(change...)
			expect(t, problemsOf(t, err), want)
			if strings.Contains(err.Error(), "hunter2") {
				t.Errorf("a password is in %v", err)
			}
		})
	}
	_, err := d.parse("  addressing: static\n", "")
	expect(t, problemsOf(t, err), "controlPlane.addresses: needs static", "workers.addresses: needs", "workerPools[0].addresses: needs", "gateway: needs")
}

func TestSpellingOutADefaultIsNoChange(t *testing.T) {
	want := mustJSON(t, mustParse(t, clean).Spec)
	text := edit("network:", "network:\n  addressing: DHCP\n  vipMode: kube-vip\n  proxy: {}\n  caRoots: []", "  workers:", "  workerPools: []\n  workers:\n    labels: {}")
	if got := mustJSON(t, mustParse(t, text+"registries: {mirrors: []}").Spec); got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestChangesShowNoContents(t *testing.T) {
	d := newSiteDir(t)
	old := d.load().Spec
	d.write("password", "another")
	next := d.load("hunter2", "hunter3", "262144", "524288", "        node.kubernetes.io/storage: \"\"\n", "").Spec
	var keys []string
	for _, c := range Changes(old, next) {
		keys = append(keys, c.Key)
		if text := c.From + c.To; strings.Contains(text, "hunter") || strings.Contains(text, "sysctls") {
			t.Errorf("%v shows contents", c)
		}
	}
	want := []string{"cluster.workerPools[0].labels.node.kubernetes.io/storage", "network.proxy.https", "registries.hosts[0].passwordFile", "talos.patches[0].patch"}
	if diff := cmp.Diff(want, keys); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	moved := siteDir{t, filepath.Join(t.TempDir(), "moved")}
	old = d.load("harvester.yaml", "/k").Spec
	if err := os.Rename(d.path, moved.path); err != nil {
		t.Fatal(err)
	}
	if changes := Changes(old, moved.load("harvester.yaml", "/k").Spec); changes != nil {
		t.Errorf("got %v from moving the directory", changes)
	}
}

func TestNoProxyCoversTheClusterWithoutNamingWhatMoves(t *testing.T) {
	s := newSiteDir(t).load().Spec
	s.Images.AdvertiseAddress = netip.MustParseAddr("203.0.113.7")
	const want = "localhost 127.0.0.1 .svc .cluster.local 10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10 192.0.2.0/24 203.0.113.7/32 .example.com"
	if got := strings.Join(s.NoProxy(), " "); got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestDocuments(t *testing.T) {
	patch := func(text string) string { return edit("talos:", "talos:\n  patches:\n    - patch: "+text) }
	const want = `{"A":{"mode":420,"on":true,"quoted":"on"},"a":[null,1.5,"1.50","2026-01-01","\u003c",""],"big":9007199254740993}`
	for _, text := range []string{
		`{a: [~, 1.50, "1.50", 2026-01-01, <, ""], big: 9007199254740993, A: {<<: {mode: 0644}, on: yes, quoted: "on"}}`,
		"|\n        big: 9007199254740993\n        A: {mode: 0o644, on: true, quoted: 'on'}\n        a: [null, 1.5, '1.50', '2026-01-01', <, '']",
	} {
		s := mustParse(t, patch(text)).Spec
		roundTrips(t, s)
		if got := s.Talos.Patches[0].Patch; got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
	expectOneProblemEach(t, map[string]string{
		":23: talos.patches[0].patch: must be a block":    patch("[{op: add}]"),
		":23: talos.patches[0].patch.a: duplicate key":    patch("{a: 1, a: 2}"),
		":25: talos.patches[0].patch.b: ...JSON can hold": patch("|\n        a: 1\n        b: .inf"),
		":23: ...tags are not supported":                  patch("{a: !env HOME}"),
		":23: ...more than one YAML document":             patch(`"a: 1\n---\nb: 2"`),
		":23: ...inside the block that it refers to":      patch(`"a: &a [*a]"`),
		":23: talos.patches[0]: holds no patch":           patch("{}"),
	})
}
