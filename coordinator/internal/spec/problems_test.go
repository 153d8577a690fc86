package spec

import (
	"fmt"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
)

// expect checks that there is one problem for each pattern, in order. In a pattern, ... stands for any text.
func expect(t *testing.T, got []Problem, patterns ...string) {
	t.Helper()
	matches := len(got) == len(patterns)
	for i := 0; matches && i < len(got); i++ {
		matches = regexp.MustCompile(strings.ReplaceAll(regexp.QuoteMeta(patterns[i]), `\.\.\.`, ".*")).MatchString(got[i].String())
	}
	if !matches {
		t.Errorf("got:\n%v\nwant:\n%s", &Invalid{got}, strings.Join(patterns, "\n"))
	}
}

func expectOneProblemEach(t *testing.T, filesByProblem map[string]string) {
	t.Helper()
	for want, text := range filesByProblem {
		t.Run(want, func(t *testing.T) {
			_, err := parse(text)
			expect(t, problemsOf(t, err), want)
		})
	}
}

func TestSyntaxProblems(t *testing.T) {
	expectOneProblemEach(t, map[string]string{
		":1: the file is empty":                                    "# nothing\n",
		":1: not a cluster file":                                   "- a\n",
		":2: indented with a tab":                                  edit("  name", "\tname"),
		":3: indented with U+00A0":                                 edit("  topology", "\u00a0\u00a0topology"),
		":2: control character U+001B":                             edit("demo", "\x1b[1mdemo"),
		":1: a Markdown code fence":                                "```yaml\n" + clean,
		":2: a non-breaking space":                                 edit("name: ", "name:\u00a0"),
		":28: addons.console.auth.jwtSecret: runs into its value":  clean + "addons: {console: {auth: {jwtSecret:s3cret}}}",
		":28: workers: unknown key; it belongs at cluster.workers": clean + "workers: &w {replicas: 9}",
		":28: a second YAML document":                              clean + "---\n" + clean,
		":7: ...CPU: duplicate key, already set on line 6":         edit("cpu: 4", "cpu: 4\n    CPU: 8"),
		":7: not valid YAML: ...line this key up":                  edit("    memoryMB: 8192", "      memoryMB: 8192"),
		":12: not valid YAML":                                      edit("    memoryMB: 4096", "   memoryMB: 4096"),
		":7: not valid YAML: ...a space after the colon":           edit("memoryMB: 8192", "memoryMB:8192"),
		":2: not valid YAML: ...close the quote":                   edit("demo", `"demo`),
		":6: this alias has no anchor":                             edit("cpu: 4", "cpu: *cores"),
		":28: this alias is inside the block":                      clean + "x-a: &a [*a]",
		":28: agent: << can merge only blocks":                     clean + "agent: {<<: 1}",
		":2: cluster.name: YAML tags are not supported":            edit("demo", "!env NAME"),
		":2: cluster.name: is in curly quotes":                     edit("demo", "“demo”"),
		":2: cluster.name: must be a single value":                 edit("demo", "[demo]"),
		":25: ...kubeconfigPath: holds bytes that are not UTF-8":   edit("harvester.yaml", "caf\xe9.yaml"),
		":14: cluster.workers.extraDisks: must be a list":          edit("- sizeGB", "sizeGB"),
		":16: cluster.workers.extraDisks[1]: is empty":             edit("sizeGB: 100", "sizeGB: 100\n      -"),
		":28: addons.cni: must be a block...with the keys type":    clean + "addons: {cni: cilium}",
		":7: ...memroyMB: unknown key; did you mean memoryMB?":     edit("memoryMB", "memroyMB"),
		":7: ...memory: unknown key; did you mean memoryMB?":       edit("memoryMB", "memory"),
		":1: clutser: unknown key; did you mean cluster?":          edit("cluster", "clutser"),
		":28: mtu: unknown key; it belongs at network.mtu":         clean + "mtu: 1400",
		":28: agent.colour: unknown key; remove it, or use":        clean + "agent: {colour: red}",
	})
}

func TestValueProblems(t *testing.T) {
	expectOneProblemEach(t, map[string]string{
		`:7: cluster.controlPlane.memoryMB: "8GB" has a unit...write 8192`: edit("8192", "8GB"),
		`:8: ..."1.5 TiB" has a unit...write 1536`:                         edit("diskGB: 50", "diskGB: 1.5 TiB"),
		`:7: ..."8" is out of range...2048`:                                edit("8192", "8"),
		`:7: ..."8.000" is not a whole number`:                             edit("8192", "8.000"),
		":8: ...octal":                                                     edit("diskGB: 50", "diskGB: 050"),
		":4: cluster.controlPlane.cpu: is missing":                         edit("    cpu: 4\n", ""),
		":9: cluster.workers.cpu: is missing":                              edit("    cpu: 2\n", ""),
		`:2: ...capital letters...write "demo"`:                            edit("demo", "Demo"),
		":3: ...did you mean single-node?":                                 edit("topology: ha", "topology: single_node"),
		`:28: provider: "proxmox" is not supported; write harvester`:       clean + "provider: proxmox",
		":22: talos.version: Talos v1.9.0 is not supported; use 1.12.x":    edit("v1.12.1", "v1.9.0"),
		":28: ...Kubernetes 1.36.0 is not supported; use 1.30.x to 1.35.x": clean + "kubernetes: {version: 1.36.0}",
		`:28: ..."1.30" is not a release...all three numbers`:              clean + "kubernetes: {version: 1.30}",
		":17: network.vip: ...write 192.0.2.5":                             edit("192.0.2.5", "192.0.2.5/24"),
		":17: network.vip: ...IPv6":                                        edit("192.0.2.5", "2001:db8::1"),
		":17: network.vip: ...loopback":                                    edit("192.0.2.5", "127.0.0.1"),
		":19: ...is not an IPv4 address":                                   edit("192.0.2.10", "192.0.2.256"),
		":17: network.podCIDR: ...write 10.244.0.0/16":                     edit("network:", "network:\n  podCIDR: 10.244.1.0/16"),
		`:25: ..."$HOME" is not expanded`:                                  edit("harvester.yaml", "$HOME/k"),
		":27: ...not its display name":                                     edit("images/talos", "Talos 1.12"),
		":28: images.registry: ...no scheme":                               clean + "images: {registry: 'https://example.com'}",
		":28: addons.capi.enabled: ...neither true nor false":              clean + "addons: {capi: {enabled: maybe}}",
		":28: controlPlaneExposure.hostname: is missing":                   clean + "controlPlaneExposure: {mode: ingress}",
		":28: controlPlaneExposure.gatewayRef: is missing":                 clean + "controlPlaneExposure: {mode: gateway, hostname: a.example}",
	})
}

func TestArithmeticProblems(t *testing.T) {
	network := func(line string) string { return edit("network:", "network:\n  "+line) }
	const tenants = clean + "networkPool: {cidr: 198.51.100.0/24, "
	expectOneProblemEach(t, map[string]string{
		":5: ...4 is even...write 3 or 5":                       edit("replicas: 3", "replicas: 4"),
		":2: cluster.name: ...64 characters...shorten it to 54": edit("demo", strings.Repeat("a", 55)),
		":10: ...makes 1001 nodes...997 or less":                edit("replicas: 2", "replicas: 998"),
		":14: ...lists 17 disks":                                edit("      - sizeGB: 100\n", strings.Repeat("      - sizeGB: 1\n", 17)),
		":18: network.loadBalancerPool: is reversed":            edit("192.0.2.20", "192.0.2.9"),
		":18: network.loadBalancerPool.end: is missing":         edit("    end: 192.0.2.20\n", ""),
		":17: network.vip: ...inside the load balancer pool":    edit("192.0.2.5", "192.0.2.20"),
		":17: network.vip: ...inside network.serviceCIDR":       edit("192.0.2.5", "10.100.0.1"),
		":19: ...overlaps network.serviceCIDR":                  network("serviceCIDR: 192.0.2.16/28"),
		":17: network.podCIDR: ...overlaps the Service":         network("podCIDR: 10.0.0.0/8"),
		":17: ...too small for 5 nodes...use a /21":             network("podCIDR: 10.244.0.0/22"),
		":17: network.mtu: ...set network.jumboFrames":          network("mtu: 1501"),
		":28: networkPool.reserved[0].cidr: ...not inside":      tenants + "reserved: [{cidr: 198.51.100.0/23}]}",
		":28: networkPool.tenantAllocation: ...not inside":      tenants + "tenantAllocation: {start: 198.51.100.9, end: 198.51.101.0}}",
	})
	mustParse(t, edit("demo", strings.Repeat("a", 54)))
	largest := mustParse(t, edit("replicas: 2", "replicas: 997", "network:", "network:\n  podCIDR: 10.244.0.0/14"))
	if got := len(largest.Spec.Nodes()); got != 1000 {
		t.Errorf("got %d nodes, want 1000", got)
	}
}

func TestEveryProblemAtOnce(t *testing.T) {
	_, err := parse(edit("replicas: 3", "replicas: 2", "memoryMB: 8192", "memory: 8GB", "192.0.2.20", "192.0.2.1", "v1.12.1", "v1.13.0",
		"    networkName: default/vlan\n", "") + "addons: {console: {auth: s3cret}}")
	expect(t, problemsOf(t, err), "c.yaml:5: ...even", ":7: ...unknown key", ":7: ...has a unit", ":18: ...reversed",
		":22: ...not supported", ":24: ...networkName: is missing", ":27: addons.console.auth: must be a block")
	if strings.Contains(err.Error(), "s3cret") {
		t.Errorf("a secret is in %v", err)
	}
}

func TestNotes(t *testing.T) {
	const pool = "  loadBalancerPool:\n    start: 192.0.2.10\n    end: 192.0.2.20\n"
	for want, text := range map[string]string{
		":16: network.vip: is unset":                        edit("  vip: 192.0.2.5\n", ""),
		":16: network.loadBalancerPool: is unset":           edit(pool, ""),
		":5: ...with 1 control plane":                       edit("replicas: 3", "replicas: 1"),
		":9: cluster.workers: has no effect: replicas is 0": edit("replicas: 2", "replicas: 0", "cpu: 2", "cpu: 0"),
		":9: ...Longhorn does not use them":                 edit("diskGB: 50", "diskGB: 50\n    extraDisks: [{sizeGB: 5}]"),
		":14: ...nothing uses them":                         clean + "addons: {storage: {type: none}, platform: {type: none}}",
		":18: network.loadBalancerPool: has no effect":      clean + "addons: {loadBalancer: {type: none}}",
		":17: network.jumboFrames: has no effect":           edit("network:", "network:\n  jumboFrames: yes"),
		":28: addons.console: not installed":                clean + "addons: {console: {enabled: true}, capi: {enabled: false}, platform: {type: none}}",
	} {
		t.Run(want, func(t *testing.T) { expect(t, mustParse(t, text).Notes, want) })
	}
	single := mustParse(t, edit("topology: ha", "topology: single-node", "  vip: 192.0.2.5\n", ""))
	expect(t, single.Notes, ":5: ...has no effect", ":9: cluster.workers: has no effect")
	if nodes := single.Spec.Nodes(); len(nodes) != 1 || !nodes[0].Schedulable {
		t.Errorf("got nodes %v, want one that is schedulable", nodes)
	}
}

func TestLimitsRefuseQuickly(t *testing.T) {
	var aliases, merges, keys strings.Builder
	for i := range 12 {
		fmt.Fprintf(&aliases, "x-%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
		fmt.Fprintf(&merges, "x-%d: &a%[1]d {<<: [%s]}\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 9))
	}
	for i := range 9000 {
		fmt.Fprintf(&keys, "key%d: 1\n", i)
	}
	for _, c := range []struct{ text, want string }{
		{clean + strings.Repeat("#", maxFileBytes), "limit of 1 MiB"},
		{"a: " + strings.Repeat("[", 40) + strings.Repeat("]", 40), "32 levels"},
		{strings.Repeat("[", maxFileBytes), "32 levels"},
		{"x-0: &a0 {}\n" + aliases.String(), "20000 keys and values"},
		{"x-0: &a0 {}\n" + merges.String(), "20000 keys and values"},
		{"a: [" + strings.Repeat("1,", maxFileBytes/2-10) + "]", "20000 keys and values"},
		{"a: &a " + strings.Repeat("x", maxFileBytes/2) + "\nb: [*a, *a]", "1 MiB of text"},
		{keys.String(), "stopped after 100 problems"},
	} {
		began := cpuTime(t)
		_, err := parse(c.text)
		took := cpuTime(t) - began
		problems := problemsOf(t, err)
		expect(t, problems[len(problems)-1:], c.want)
		t.Logf("%s: %s", c.want, took)
		if took > time.Second {
			t.Errorf("%s: took %s, want under a second", c.want, took)
		}
	}
}

// cpuTime is the processor time used so far, which a busy machine does not stretch as it does the clock.
func cpuTime(t *testing.T) time.Duration {
	t.Helper()
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		t.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano())
}
