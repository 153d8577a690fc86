package talos

import (
	"fmt"
	"strings"
	"testing"

	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

// withPatches gives the spec a patch from a file for each text.
func withPatches(s spec.Spec, texts ...string) (spec.Spec, spec.Contents) {
	files := spec.Contents{}
	s.Agent.Mode = spec.StaticPod
	for i, text := range texts {
		files[fmt.Sprint(i)] = []byte(text)
		s.Talos.Patches = append(s.Talos.Patches, spec.Patch{File: spec.LocalFile{SHA256: fmt.Sprint(i)}})
	}
	return s, files
}

const v1 = "apiVersion: v1alpha1\nkind: "

func TestPatchesReachTheirNodesInOrder(t *testing.T) {
	s := haSpec()
	zone := func(name string) spec.Document {
		return spec.Document(`{"machine":{"nodeLabels":{"zone":"` + name + `"}}}`)
	}
	s.Talos.Patches = []spec.Patch{
		{Patch: zone("all")}, {Node: "demo-worker-0", Patch: zone("overruled")}, {Role: spec.Worker, Patch: zone("workers")},
		{Pool: "worker", Node: "demo-worker-1", Patch: zone("one")}, {Pool: "cp", Node: "demo-cp-2", Patch: zone("third")},
		{Patch: `{"machine":{"files":[{"content":"x","op":"create","path":"/var/x","permissions":420}],"sysctls":{"vm.swappiness":1}}}`},
	}
	c := open(t, s)
	var zones []string
	for _, node := range s.Nodes() {
		machine := load(t, must(c.MachineConfig(t.Context(), nodeConfig(c, node)))(t)).Machine()
		zones = append(zones, machine.NodeLabels()["zone"])
		equal(t, "sysctls", machine.Sysctls(), map[string]string{"vm.swappiness": "1"})
		equal(t, "the file's mode", must(machine.Files())(t)[1].Permissions(), 0o644)
	}
	equal(t, "zones", zones, []string{"all", "all", "third", "workers", "one"})
}

func TestUsualPatchesPass(t *testing.T) {
	s, files := withPatches(haSpec(),
		"cluster: {allowSchedulingOnControlPlanes: true, apiServer: {certSANs: [api.example.com], extraArgs: {oidc-client-id: a}}}",
		"machine: {certSANs: [a.example.com], kubelet: {extraArgs: {rotate-server-certificates: true}, extraMounts: [{source: /var/a, destination: /var/a, type: bind}]}}",
		"machine: {files: [{op: create, path: /etc/cri/conf.d/20-customization.part, content: a}], features: {hostDNS: {forwardKubeDNSToHost: false}}}",
		"cluster: {apiServer: {admissionControl: {$patch: delete}}}",
		"machine: {kubelet: {extraConfig: {maxPods: 200, shutdownGracePeriod: 30s, featureGates: {A: true}, memoryThrottlingFactor: 1, "+
			"systemReserved: {cpu: 100m}, logging: {verbosity: 2}, registerWithTaints: [{key: a, effect: NoSchedule}]}}}",
		v1+"LinkConfig\nname: net0\nroutes: [{destination: 198.51.100.0/24, gateway: 192.0.2.2}]",
		v1+"DHCPv4Config\nname: net0\n---\n"+v1+"StaticHostConfig\nname: 192.0.2.9\nhostnames: [a]",
	)
	s.Talos.Patches[3].Role = spec.ControlPlane
	equal(t, "problems", Check(t.Context(), s, files), nil)
}

func TestBadPatchesAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"machine: {kubelet: {pasword: hunter22}}":                                         "has the key machine.kubelet.pasword",
		"machine: {certSANs: {a: b}, install: {wipe: hunter22}}":                          "is not a Talos config patch",
		"machine: [hunter22":                                                              "is not a Talos config patch",
		"# nothing":                                                                       "is not a Talos config patch",
		v1 + "Nonsense":                                                                   "is not a Talos config patch",
		"- {op: remove, path: /machine}":                                                  "is a JSON patch",
		"machine: {nodeLabels: {absent: {$patch: delete}}}":                               "cannot be merged",
		v1 + "KmsgLogConfig\nname: absent\n$patch: delete":                                "cannot be merged",
		"machine: {files: [~]}":                                                           "cannot be merged",
		"machine: {$patch: delete}":                                                       "deletes the main part",
		"machine: {network: {hostname: a}}":                                               "Talos refuses",
		"machine: {kubelet: {extraArgs: {cert-dir: /var/a}}}":                             "sets machine.kubelet.extraArgs.cert-dir",
		"cluster: {etcd: {extraArgs: {auto-tls: false}}}":                                 "sets cluster.etcd.extraArgs.auto-tls",
		"machine: {kubelet: {extraConfig: {maxPods: '200'}}}":                             "extraConfig.maxPods, with which kubelet would never start",
		"machine: {kubelet: {extraConfig: {maxpods: 200}}}":                               `unknown field "maxpods"`,
		"machine: {type: init}":                                                           "changes machine.type",
		"machine: {token: hunter22}":                                                      "changes machine.token",
		"machine: {pods: {$patch: delete}}":                                               "changes machine.pods",
		"machine: {kubelet: {image: example.com/kubelet:v1.34.3}}":                        "use kubernetes.version",
		"machine: {features: {kubePrism: {enabled: false}}}":                              "Cilium relies on",
		"cluster: {network: {podSubnets: [10.1.0.0/16]}}":                                 "changes cluster.network.podSubnets",
		"machine: {nodeTaints: {a: 'b:NoSchedule'}}":                                      "on demo-worker-0, it sets machine.nodeTaints",
		"machine: {nodeLabels: {node-role.kubernetes.io/a: b}}":                           "on demo-worker-0, it sets the label",
		"machine: {files: [{op: create, path: /etc/a}]}":                                  "stalls the boot",
		"machine: {files: [{op: create, path: /var/lib/furrow/agent/a}]}":                 "the agent's directory",
		"machine: {pods: [{apiVersion: v1, kind: Pod, metadata: {name: a}}]}":             "invalid static pod",
		"machine: {registries: {mirrors: {furrow.internal: {endpoints: ['https://a']}}}}": "Furrow serves itself",
		v1 + "HostnameConfig\nhostname: other":                                            "changes the HostnameConfig",
		v1 + "LinkConfig\nname: net0\nmtu: 1400":                                          "leaves the node with no address",
		v1 + "Layer2VIPConfig\nname: 192.0.2.231\nlink: net0":                             "second holder",
		v1 + "RegistryTLSConfig\nname: a.example.com\ninsecureSkipVerify: true":           "drops every registry setting",
	} {
		const harmless = "machine: {sysctls: {a: b}}"
		s, files := withPatches(haSpec(), harmless, text, harmless)
		got := Check(t.Context(), s, files)
		if len(got) != 1 || got[0].Key != "talos.patches[1]" || !strings.Contains(got[0].Message, want) || strings.Contains(got[0].Message, "hunter") {
			t.Errorf("%s: got %v, want one problem with %q", text, got, want)
		}
	}
}

func TestEveryBadPatchIsListed(t *testing.T) {
	s, files := withPatches(haSpec(), "machine: {type: init}", "machine: {files: [{op: create, path: /a}]}", "a: b")
	s.Talos.Patches[2].Node = "demo-worker-1"
	var keys []string
	for _, p := range Check(t.Context(), s, files) {
		keys = append(keys, p.Key)
	}
	equal(t, "keys", keys, []string{"talos.patches[0]", "talos.patches[1]", "talos.patches[2]"})
	equal(t, "the caller's patches", s.Talos.Patches[0].Node, "")
}
