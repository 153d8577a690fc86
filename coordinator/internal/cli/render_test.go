package cli

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

func TestRenderMasksSecrets(t *testing.T) {
	o := newOperator(t)
	o.write("password", "hush-registry")
	o.write("values.yaml", "hubble: {apiKey: hush-file}\ndebug: {verbose: from-the-file}")
	file := o.edited(
		"network:\n", "registries: {hosts: [{host: a.example.com, username: nodes, passwordFile: password}]}\nnetwork:\n  proxy: {http: 'http://user:hush-proxy@proxy.example.com'}\n",
		"talos:\n", "talos:\n  patches: [{patch: {machine: {env: {TOKEN: hush-patch, TZ: Europe/Oslo}}}}]\n",
		"addons:\n", "addons:\n  gitOps: {type: flux}\n  overrides: {cilium: {valuesFile: values.yaml, values: {password: hush-inline}}}\n")
	text := o.run(0, "stand-ins", "render", "-f", file)
	for _, want := range []string{
		"# Machine config of demo-worker-1", "# VM of demo-cp-2", "kind: VirtualMachine", "# Addon cilium", "from-the-file", "Europe/Oslo",
		"# Addon butler-crds", "registry: ghcr.io/fluxcd", "/charts\n{}\n", "username: nodes", "http://user:[redacted]@proxy.example.com",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("the output lacks %q", want)
		}
	}
	for _, secret := range []string{"hush", "LS0tLS1CRUdJTi", "BEGIN"} {
		if _, after, found := strings.Cut(text, secret); found {
			t.Errorf("the output holds %s%.40s", secret, after)
		}
	}
	if again := o.run(0, "", "render", "-f", file); again != text {
		t.Error("a second rendering differs, so a throwaway key shows")
	}
}

func TestRenderOnePart(t *testing.T) {
	o := newOperator(t)
	var got rendering
	if err := json.Unmarshal([]byte(o.run(0, "", "render", "-f", example, "--only", "vms", "--node", "demo-worker-1", "-o", "json")), &got); err != nil {
		t.Fatal(err)
	}
	if len(got.VMs) != 1 || !strings.Contains(got.VMs[0].YAML, "name: demo-worker-1") || got.MachineConfigs != nil || got.Addons != nil {
		t.Errorf("got %v, want one VM", got)
	}
	o.run(exitBadInput, "no such node", "render", "-f", example, "--node", "demo")
	o.run(exitBadInput, "use machine-configs", "render", "-f", example, "--only", "configs")
}

func TestValidateGivesABadPatchItsLine(t *testing.T) {
	o := newOperator(t)
	file := o.edited("provider: harvester\n", "x-patches: &patches\n  - patch: {machine: {tipe: worker}}\n", "talos:\n", "talos:\n  patches: *patches\n")
	o.run(exitBadInput, ":9: talos.patches[0]: on demo-cp-0, it has the key machine.tipe", "validate", "-f", file)
}

func TestImagesListSaysWhatItLacks(t *testing.T) {
	o := newOperator(t)
	o.write("pod.yaml", "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, image: 'nginx:1'}]}}")
	o.write("broken.tgz", "not a chart")
	file := o.edited("type: cilium", "type: none", "type: longhorn", "type: none", "type: metallb", "type: none",
		"addons:\n", "addons:\n  manifests: [{name: a, path: pod.yaml}]\n  overrides: {cert-manager: {path: broken.tgz}}\n")
	lines := strings.Split(o.run(exitBlocked, "lacks the images of:\n  cert-manager", "images", "list", "-f", file), "\n")
	for _, want := range []string{
		"image     docker.io/library/nginx:1", "image     registry.k8s.io/kube-proxy:v1.34.3", "image     ghcr.io/kube-vip/kube-vip:v1.1.2",
		"disk      https://factory.talos.dev/image/dc7b152cb3ea99b821fcb7340ce7168313ce393d663740b791c36f6e95fc8586/v1.12.1/metal-amd64.qcow2",
	} {
		if !slices.Contains(lines, want) {
			t.Errorf("%q is not in %q", want, lines)
		}
	}
}

func TestImagesAreListedAsANodeAsksForThem(t *testing.T) {
	for written, want := range map[string]string{
		"traefik:v3": "docker.io/library/traefik:v3", "docker.io/traefik:v3": "docker.io/library/traefik:v3", "a/b:1": "docker.io/a/b:1",
		"docker.io/a/b:1": "docker.io/a/b:1", "localhost/a:1": "localhost/a:1", "host:5000/a:1": "host:5000/a:1", "registry.k8s.io/pause:3": "registry.k8s.io/pause:3",
	} {
		if got := withRegistry(written); got != want {
			t.Errorf("%s is listed as %s, want %s", written, got, want)
		}
	}
}
