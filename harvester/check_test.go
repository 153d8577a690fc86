package harvester

import (
	"fmt"
	"strings"
	"testing"
)

// roomyFake has three hosts, each with 16 CPUs, 16 GiB of memory and 400 GiB of disk.
func roomyFake(t *testing.T) *fakeAPI {
	f := newFake(t)
	f.put(kindNamespace, `metadata: {name: vms}`)
	f.put(kindSetting, `{metadata: {name: overcommit-config}, default: '{"cpu":1000,"memory":150}'}`)
	f.put(kindStorageClass, `{metadata: {name: lh-77}, provisioner: driver.longhorn.io, parameters: {backingImage: b}}`)
	f.put(kindStorageClass, `{metadata: {name: harvester-longhorn, annotations: {`+annotationDefault+`: "true"}}, provisioner: driver.longhorn.io}`)
	for i := range 3 {
		f.put(kindNode, fmt.Sprintf(`{metadata: {name: h%d, labels: {network.harvesterhci.io/data: "true"}},
  status: {allocatable: {cpu: "16", memory: 16Gi}, conditions: [{type: Ready, status: "True"}]}}`, i))
		putDisk(f, i, 400)
	}
	return f
}

func putDisk(f *fakeAPI, host int, size int64) {
	f.put(kindLonghornNode, fmt.Sprintf(`{metadata: {namespace: longhorn-system, name: h%d}, spec: {allowScheduling: true, disks: {d: {allowScheduling: true}}},
  status: {diskStatus: {d: {storageMaximum: %d, storageAvailable: %[2]d}}}}`, host, size*gib))
}

func problems(p Preflight) (lines []string) {
	for _, s := range p.Shortfalls {
		lines = append(lines, fmt.Sprintf("%s %q %v degraded=%t", s.Resource, s.Quota, s.Machines, s.Degraded))
	}
	for _, n := range p.NotChecked {
		lines = append(lines, "unchecked "+n.Check)
	}
	for _, list := range []any{p.MissingRights, p.SmallRoots, p.UnknownClasses, p.Foreign, p.Refusals, p.Image.Nearest, p.Network.Nearest} {
		if text := fmt.Sprint(list); text != "[]" {
			lines = append(lines, text)
		}
	}
	return lines
}

func TestCheck(t *testing.T) {
	forbidden := fakeStatus{403, "Forbidden", "no"}
	for want, arrange := range map[string]func(*fakeAPI, *Target, []Machine){
		"": func(_ *fakeAPI, target *Target, _ []Machine) { target.ClusterUID = "" },
		// 24 GiB is exactly a host's 16 after overcommit, so only the overhead is too much.
		`memory "" [demo-b] degraded=false`: func(_ *fakeAPI, _ *Target, m []Machine) { m[1].MemoryMiB = 24 << 10 },
		`cpu "" [demo-a demo-b] degraded=false`: func(f *fakeAPI, _ *Target, _ []Machine) {
			for i := range 3 {
				f.put(kindPod, fmt.Sprintf(`{metadata: {name: p%d}, spec: {nodeName: h%[1]d, containers: [{resources: {requests: {cpu: 15700m}}}]}}`, i))
			}
		},
		`hosts "" [demo-a demo-b] degraded=false`: func(f *fakeAPI, _ *Target, _ []Machine) {
			f.put(kindNetwork, `metadata: {namespace: vms, name: vlan40, labels: {network.harvesterhci.io/clusternetwork: other}}`)
		},
		`disk "" [demo-a] degraded=false`: func(_ *fakeAPI, _ *Target, m []Machine) { m[0].RootGiB = 401 },
		`disk "" [demo-b] degraded=true`:  func(f *fakeAPI, _ *Target, _ []Machine) { putDisk(f, 0, 100) },
		`memory "q" [demo-b] degraded=false`: func(f *fakeAPI, _ *Target, _ []Machine) {
			f.put(kindQuota, `{metadata: {namespace: vms, name: q}, spec: {hard: {limits.memory: 20Gi, limits.cpu: "8"}}, status: {used: {limits.memory: 4Gi}}}`)
		},
		"[demo-a]":                                   func(_ *fakeAPI, _ *Target, m []Machine) { m[0].RootGiB = 3 },
		"[{fast [harvester-longhorn]}]":              func(_ *fakeAPI, _ *Target, m []Machine) { m[0].Disks[0].StorageClass = "fast" },
		"[images/image-5rs6d (talos)]":               func(_ *fakeAPI, target *Target, _ []Machine) { target.Image = "default/talos" },
		"[vms/vlan40]":                               func(_ *fakeAPI, target *Target, _ []Machine) { target.Network = "vlan4" },
		"unchecked host CPU and memory":              func(f *fakeAPI, _ *Target, _ []Machine) { f.refuse["list pods"] = forbidden },
		"[{list persistentvolumeclaims vms}]":        func(f *fakeAPI, _ *Target, _ []Machine) { f.refuse["list persistentvolumeclaims"] = forbidden },
		"[{delete virtualmachines.kubevirt.io vms}]": func(f *fakeAPI, _ *Target, _ []Machine) { f.refuse["delete virtualmachines"] = forbidden },
		"[{VirtualMachine demo-a x the Furrow cluster with UID x}]": func(f *fakeAPI, _ *Target, _ []Machine) {
			f.put(kindVM, `metadata: {namespace: vms, name: demo-a, labels: {furrow.dev/cluster-uid: x}}`)
		},
		"[{demo-b create virtualmachines.kubevirt.io: denied the request}]": func(f *fakeAPI, target *Target, m []Machine) {
			m[0].MemoryMiB = 1 << 20 // a VM that exists needs no room
			f.put(kindVM, `metadata: {namespace: vms, name: demo-a, labels: {furrow.dev/cluster-uid: `+target.ClusterUID+`}}`)
			f.refuse["create virtualmachines"] = fakeStatus{500, "InternalError", "denied the request"}
		},
	} {
		t.Run(want, func(t *testing.T) {
			f, target, machines := roomyFake(t), testTarget(), []Machine{testMachine("demo-a"), testMachine("demo-b")}
			arrange(f, &target, machines)
			p := f.client(target).Check(t.Context(), machines)
			same(t, "["+want+"]", fmt.Sprint(problems(p)))
			same(t, nil, p.Failure)
			same(t, nil, f.writes)
		})
	}
}

func TestImageFormat(t *testing.T) {
	for _, test := range []struct {
		label, url, display string
		iso, compressed     bool
	}{
		{label: "iso", display: "talos", iso: true},
		{url: "https://u:secret@factory.test/metal-amd64.ISO?sig=secret", iso: true},
		{url: "https://factory.test/metal-amd64.raw.xz", compressed: true},
		{display: "talos.raw.zst", compressed: true},
		{url: "https://factory.test/metal-amd64.qcow2", display: "talos.iso"},
		{display: "talos-v1.12.1"},
	} {
		var o imageObject
		o.Labels, o.Spec.URL, o.Spec.DisplayName = map[string]string{labelImageType: test.label}, test.url, test.display
		got := o.describe()
		same(t, []bool{test.iso, test.compressed, test.iso || test.compressed, false},
			[]bool{got.ISO, got.Compressed, got.Evidence != "", strings.Contains(fmt.Sprint(got), "secret")})
	}
}

func TestAnOutdatedRouteIsNotUsed(t *testing.T) {
	for outdated, want := range map[bool]string{false: "192.0.2.0/24 DHCP failed", true: "invalid Prefix "} {
		var o networkObject
		o.Annotations = map[string]string{networkPrefix + "route": fmt.Sprintf(`{"cidr":"192.0.2.1/24","connectivity":"DHCP failed","outdated":%t}`, outdated)}
		same(t, want, o.describe().CIDR.String()+" "+o.describe().Connectivity)
	}
}
