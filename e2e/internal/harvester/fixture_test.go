package harvester

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/furrow-dev/furrow/e2e/internal/events"
	"github.com/furrow-dev/furrow/e2e/internal/faults"
	"github.com/furrow-dev/furrow/e2e/internal/labtest"
	"github.com/furrow-dev/furrow/e2e/internal/programs"
)

const patience = 30 * time.Second

// fakeHypervisor holds VMs until their power is cut or a test shuts their guest down.
type fakeHypervisor struct{ running sync.Map }

type fakeGuest struct {
	Domain
	shutDown context.CancelFunc
}

func (h *fakeHypervisor) Run(ctx context.Context, vm Domain) error {
	ctx, shutDown := context.WithCancel(ctx)
	defer shutDown()
	h.running.Store(vm.Machine.Name, fakeGuest{vm, shutDown})
	defer h.running.Delete(vm.Machine.Name)
	select {
	case <-ctx.Done():
	case <-vm.PowerButton:
	}
	return nil
}

// fixture is a Harvester on loopback, with a client made from the user's kubeconfig.
type fixture struct {
	*testing.T
	harvester  *Harvester
	hypervisor *fakeHypervisor
	user       *client
	dir        string
}

// TestHarvester shares one API server among its subtests, since starting one takes seconds.
func TestHarvester(t *testing.T) {
	f := start(t)
	for _, test := range []struct {
		name string
		run  func(fixture)
	}{
		{"refusals", testRefusals}, {"mutations", testMutations}, {"life of a VM", testLifeOfAVM},
		{"disks", testDisks}, {"spreading", testSpreading}, {"start failures", testStartFailures}, {"quota", testQuota},
		{"images", testImages}, {"access", testAccess}, {"watches", testWatches}, {"traps", testTraps},
		{"a client resizes", testClientResizes},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(f.in(t)) })
	}
}

func start(t *testing.T) fixture {
	apiServer, err := programs.Find("kube-apiserver")
	if err != nil && os.Getenv("CI") != "true" || testing.Short() {
		t.Skipf("needs kube-apiserver, and not -short (%v)", err)
	}
	f := fixture{T: t, hypervisor: &fakeHypervisor{}, dir: t.TempDir()}
	f.must(err)
	log, err := events.Open(f.dir, "harvester")
	f.must(err)
	listener, err := net.Listen("tcp4", loopback+":0")
	f.must(err)
	kubeconfig := filepath.Join(f.dir, "kubeconfig")
	f.harvester, err = Start(t.Context(), Config{
		Dir: f.dir, LogDir: f.dir, Listener: listener, Kubeconfig: kubeconfig, APIServer: apiServer,
		CRDDir: strings.TrimSuffix(os.Getenv("FURROW_LAB_CRDS"), "none"), Hypervisor: f.hypervisor, Log: log,
	})
	f.must(err)
	t.Cleanup(f.harvester.Wait)
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	f.must(err)
	f.user, err = newClient(config)
	f.must(err)
	return f
}

// in is the fixture for a subtest, after which no fault, VM or claim is left.
func (f fixture) in(t *testing.T) fixture {
	f.T = t
	t.Cleanup(func() {
		ctx, admin := context.Background(), f.harvester.api
		f.must(f.harvester.Apply(ctx, nil))
		for _, path := range []string{admin.vms.path(guideNamespace), admin.claims.path(guideNamespace)} {
			labtest.Eventually(t, patience, func() error {
				left, err := admin.do(ctx, admin.rest.Delete().AbsPath(path))
				if err == nil && !strings.Contains(string(left), `"items":[]`) {
					return fmt.Errorf("objects are left in %s", path)
				}
				return err
			})
		}
	})
	return f
}

func (f fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f fixture) eventually(check func() error) {
	f.Helper()
	labtest.Eventually(f, patience, check)
}

func (f fixture) setFaults(texts ...string) {
	f.Helper()
	var set faults.Set
	for _, text := range texts {
		fault, err := faults.Parse(text)
		f.must(err)
		set = append(set, fault)
	}
	f.must(f.harvester.Apply(f.Context(), set))
}

func (f fixture) guideImage() *image {
	f.Helper()
	img, err := f.user.images.get(f.Context(), guideNamespace, guideImage)
	f.must(err)
	return img
}

// post creates the sample VM, after replacing each old text of the pairs in edits with the new.
func (f fixture) post(name string, dryRun bool, edits ...string) (*kubevirtv1.VirtualMachine, error) {
	f.Helper()
	manifest := labtest.VMManifest(name, f.guideImage().Status.StorageClassName)
	for edit := range slices.Chunk(edits, 2) {
		if !strings.Contains(manifest, edit[0]) {
			f.Fatalf("the sample VM has no %q", edit[0])
		}
		manifest = strings.Replace(manifest, edit[0], edit[1], 1)
	}
	body, err := yaml.YAMLToJSON([]byte(manifest))
	f.must(err)
	request := f.user.rest.Post().AbsPath(f.user.vms.path(guideNamespace)).Body(body)
	if dryRun {
		request.Param("dryRun", "All")
	}
	vm := &kubevirtv1.VirtualMachine{}
	if body, err = f.user.do(f.Context(), request); err == nil {
		err = json.Unmarshal(body, vm)
	}
	return vm, err
}

func (f fixture) create(name string, edits ...string) {
	f.Helper()
	_, err := f.post(name, false, edits...)
	f.must(err)
}

func (f fixture) awaitStatus(name string, want kubevirtv1.VirtualMachinePrintableStatus) (vm *kubevirtv1.VirtualMachine) {
	f.Helper()
	f.eventually(func() (err error) {
		if vm, err = f.user.vms.get(f.Context(), guideNamespace, name); err == nil && vm.Status.PrintableStatus != want {
			return fmt.Errorf("VM %s is %q, want %q", name, vm.Status.PrintableStatus, want)
		}
		return err
	})
	return vm
}

func (f fixture) awaitGuest(name string) (guest fakeGuest) {
	f.Helper()
	f.awaitStatus(name, kubevirtv1.VirtualMachineStatusRunning)
	f.eventually(func() error {
		found, ok := f.hypervisor.running.Load(name)
		if !ok {
			return fmt.Errorf("%s has no guest", name)
		}
		guest = found.(fakeGuest)
		return nil
	})
	return guest
}

// awaitWarning waits for a Kubernetes event about an object whose name holds about.
func (f fixture) awaitWarning(about, fragment string) {
	f.Helper()
	f.eventually(func() error {
		all, err := f.user.events.list(f.Context(), guideNamespace)
		f.must(err)
		if !slices.ContainsFunc(all, func(e *corev1.Event) bool {
			return e.Type == corev1.EventTypeWarning && strings.Contains(e.InvolvedObject.Name, about) && strings.Contains(e.Message, fragment)
		}) {
			return fmt.Errorf("no warning about %s says %q", about, fragment)
		}
		return nil
	})
}

func (f fixture) awaitLogged(name, subject string) {
	f.Helper()
	f.eventually(func() error {
		all, err := events.Read(f.dir)
		f.must(err)
		if !slices.ContainsFunc(all, func(e events.Event) bool { return e.Name == name && e.Subject == subject }) {
			return fmt.Errorf("the lab's log has no %s about %s", name, subject)
		}
		return nil
	})
}

func (f fixture) wantRefusal(err error, code int, fragment string) {
	f.Helper()
	if err == nil {
		f.Errorf("admitted, want %d %q", code, fragment)
	} else if status := statusOf(err); int(status.Code) != code || !strings.Contains(status.Message, fragment) {
		f.Errorf("got %d %q, want %d %q", status.Code, status.Message, code, fragment)
	}
}

func (f fixture) power(name, action string) error {
	_, err := f.user.do(f.Context(), f.user.rest.Verb(http.MethodPut).AbsPath(apiPath(subresourcesGroup+"/v1", guideNamespace, "virtualmachines", name, action)))
	return err
}
