//go:build e2e

package scenarios

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
	"github.com/furrow-dev/furrow/e2e/internal/operator"
)

// standIns drives the lab's stand-ins with helm and kubectl alone, so that they are not judged by the product.
type standIns struct {
	*operator.Cluster
	t *testing.T
}

func TestStandIns(t *testing.T) {
	lab := labtest.Start(t, labtest.Options{})
	cluster := operator.New(t, lab, operator.Example(t, "single-node"))
	cluster.Up().Ready()
	for name, run := range map[string]func(standIns){"steward": standIns.steward, "flux": standIns.flux} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := standIns{cluster.For(t), t}
			defer func() {
				if t.Failed() {
					t.Log(s.Kubectl("get", "pods", "-A"), s.Kubectl("get", "events", "-A", "--field-selector=type=Warning"))
				}
			}()
			run(s)
		})
	}
}

func (s standIns) write(name, text string) string {
	path := filepath.Join(s.Lab.Dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		s.t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		s.t.Fatal(err)
	}
	return path
}

func (s standIns) await(want string, command ...string) {
	s.t.Helper()
	labtest.Eventually(s.t, 90*time.Second, func() error {
		if got := s.Lab.Run(labtest.Workstation, command...); !strings.Contains(got.Stdout, want) {
			time.Sleep(time.Second)
			return fmt.Errorf("%v printed %q, want %q: %s", command, got.Stdout, want, got.Stderr)
		}
		return nil
	})
}

func (s standIns) awaitField(want, namespace, object, path string) {
	s.t.Helper()
	s.await(want, "kubectl", "--kubeconfig", s.Credentials("kubeconfig"), "-n", namespace, "get", object, "-o", "jsonpath={"+path+"}")
}

func (s standIns) steward() {
	s.Helm("install", "steward", "oci://ghcr.io/butlerdotdev/charts/steward", "--version=0.4.0", "-n", "steward-system",
		"--create-namespace", "--wait", "--timeout=2m", "--set=steward-etcd.replicas=1")
	if members, _ := filepath.Glob(filepath.Join(s.Lab.Dir, "run", "longhorn", "*", "member")); len(members) != 1 {
		s.t.Errorf("etcd wrote to the volumes %v, want one", members)
	}
	s.Kubectl("annotate", "datastore", "default", "through=the-webhook")
	s.Lab.AwaitEvent(time.Second, "admission-review", "steward")
	s.Kubectl("delete", "pod", "-n", "steward-system", "steward-etcd-0", "--timeout=1m")
}

const standInInstance = `apiVersion: fluxcd.controlplane.io/v1
kind: FluxInstance
metadata: {name: flux, namespace: flux-system}
spec:
  distribution: {version: 2.x, registry: ghcr.io/fluxcd}
  sync: {kind: GitRepository, url: "https://git.lab.internal/fleet.git", ref: refs/heads/main, path: apps}
`

const standInRelease = `apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: lab, namespace: flux-system}
spec: {url: "https://charts.lab.internal"}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: hello, namespace: flux-system}
spec:
  interval: 1h
  releaseName: hello
  targetNamespace: default
  storageNamespace: default
  chart: {spec: {chart: hello, version: 1.0.0, sourceRef: {kind: HelmRepository, name: lab}}}
  values: {ingress: {host: hello.test}}
`

const standInMismatch = `apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata: {name: hello, namespace: flux-system}
spec: {url: "oci://oci.lab.internal/charts/hello", ref: {tag: 1.1.0}}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: other, namespace: flux-system}
spec: {interval: 1h, targetNamespace: default, chartRef: {kind: OCIRepository, name: hello}}
`

func (s standIns) flux() {
	s.Helm("install", "hello", "hello", "--repo=https://charts.lab.internal", "--version=1.0.0", "--set=message=by-hand,ingress.host=hello.test")
	s.Helm("install", "flux-operator", "oci://ghcr.io/controlplaneio-fluxcd/charts/flux-operator", "-n", "flux-system", "--create-namespace")
	address := s.Kubectl("get", "service", "-n", "traefik", "traefik", "-o", "jsonpath={.status.loadBalancer.ingress[0].ip}")
	request := []string{"curl", "-sm5", "-H", "Host: hello.test", "http://" + address}
	s.await("by-hand", request...)

	s.Kubectl("apply", "-f", s.write("instance.yaml", standInInstance))
	s.awaitField("repository not found", "flux-system", "gitrepository/flux-system", ".status.conditions[0].message")
	s.awaitField("Unknown", "flux-system", "fluxinstance/flux", ".status.conditions[0].status")

	s.write("git/fleet/main/apps/hello.yaml", standInRelease)
	mismatch := s.write("git/fleet/main/apps/other.yaml", standInMismatch)
	s.awaitField("True", "flux-system", "fluxinstance/flux", ".status.conditions[0].status")
	s.awaitField("release default/hello.v2", "flux-system", "helmrelease/hello", ".status.conditions[0].message")
	s.awaitField("flux-system", "default", "deployment/hello", `.metadata.labels.helm\.toolkit\.fluxcd\.io/namespace`)
	s.await("hello\n", request...) // the values that were given by hand are gone
	s.awaitField("release default/default-other.v1 with chart hello@1.1.0+", "flux-system", "helmrelease/other", ".status.conditions[0].message")

	if err := os.Remove(mismatch); err != nil {
		s.t.Fatal(err)
	}
	s.Kubectl("wait", "--for=delete", "deployment/default-other-hello", "--timeout=1m")
}
