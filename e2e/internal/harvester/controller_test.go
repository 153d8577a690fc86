package harvester

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/furrow-dev/furrow/e2e/internal/factory"
	"github.com/furrow-dev/furrow/e2e/internal/machine"
)

func (f fixture) awaitInterfaces(name string, want ...string) {
	f.Helper()
	f.eventually(func() error {
		vmi, err := f.user.vmis.get(f.Context(), guideNamespace, name)
		f.must(err)
		var got []string
		for _, nic := range vmi.Status.Interfaces {
			got = append(got, fmt.Sprintf("%s|%s|%s", nic.Name, nic.IP, nic.InfoSource))
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("interfaces are %q, want %q", got, want)
		}
		return nil
	})
}

func testLifeOfAVM(f fixture) {
	f.create("vm")
	guest := f.awaitGuest("vm")
	f.awaitWarning("vm", "didn't find PVC")
	want := machine.Image{Platform: "metal", TalosVersion: "v1.12.1", Schematic: guideSchematic, Extensions: []string{"iscsi-tools", "qemu-guest-agent"}}
	if diff := cmp.Diff(want, guest.Machine.Image); diff != "" || !guest.OnVLAN || len(guest.Machine.Disks) != 2 {
		f.Errorf("booted %+v; image (-want +got):\n%s", guest.Domain, diff)
	}

	f.awaitInterfaces("vm", "nic0||domain, multus-status")
	f.must(os.WriteFile(guest.Machine.GuestAgentFile, []byte(jsonText([]machine.Interface{
		{Name: "lo", Addresses: []string{"127.0.0.1"}},
		{Name: "enp1s0", MAC: guest.Machine.MAC, Addresses: []string{"fe80::1", "10.40.0.120", "10.40.0.230"}},
		{Name: "cilium_host", MAC: "02:00:00:00:00:01", Addresses: []string{"10.244.0.1"}},
	})), 0o600))
	f.awaitInterfaces("vm", "nic0|10.40.0.230|domain, guest-agent, multus-status", "|10.244.0.1|guest-agent")
	f.setFaults("no-guest-agent=vm")
	f.awaitInterfaces("vm", "nic0||domain, multus-status")

	f.setFaults("power-off=vm")
	if _, running := f.hypervisor.running.Load("vm"); running {
		f.Error("the guest runs after power-off is in force")
	}
	f.awaitStatus("vm", kubevirtv1.VirtualMachineStatusStopped)
	f.setFaults()
	f.awaitGuest("vm").shutDown()
	f.awaitStatus("vm", kubevirtv1.VirtualMachineStatusStopped)
	f.wantRefusal(f.power("vm", "restart"), 409, "not running")
	f.must(f.power("vm", "start"))
	if again := f.awaitGuest("vm"); again.Machine.UUID != guest.Machine.UUID || !slices.Equal(again.Machine.Disks, guest.Machine.Disks) {
		f.Errorf("started again as %+v, was %+v", again.Machine, guest.Machine)
	}
	f.must(f.power("vm", "stop"))
	f.awaitStatus("vm", kubevirtv1.VirtualMachineStatusStopped)
}

func testDisks(f fixture) {
	f.create("vm", "  annotations:", "  annotations:\n    "+removedClaimsKey+": vm-data")
	disks := f.awaitGuest("vm").Machine.Disks
	f.must(os.WriteFile(filepath.Join(disks[0].Dir, "state"), nil, 0o600))
	_, err := f.user.do(f.Context(), f.user.rest.Delete().AbsPath(f.user.vms.path(guideNamespace, "vm")).Param("propagationPolicy", "Foreground"))
	f.must(err)
	f.eventually(func() error {
		_, vmErr := f.user.vms.get(f.Context(), guideNamespace, "vm")
		if _, diskErr := os.Stat(disks[1].Dir); !apierrors.IsNotFound(vmErr) || diskErr == nil {
			return errors.New("the VM or its data disk is still there")
		}
		return nil
	})

	f.create("vm")
	if _, err := os.Stat(filepath.Join(f.awaitGuest("vm").Machine.Disks[0].Dir, "state")); err != nil {
		f.Errorf("the leftover system disk was not reused: %v", err)
	}

	f.create("blank", f.guideImage().Status.StorageClassName, "harvester-longhorn")
	f.awaitStatus("blank", kubevirtv1.VirtualMachineStatusRunning)
	f.awaitLogged("vm-unbootable", "blank")

	f.create("small", "50Gi", "1Gi")
	f.awaitWarning("small-root", "volume size should be larger than the backing image size")
	f.create("imageless", "image-5rs6d", "image-gone")
	f.awaitLogged("disk-created", "imageless-data")
	f.awaitStatus("imageless", kubevirtv1.VirtualMachineStatusPvcNotFound)
}

func testSpreading(f fixture) {
	const apart = "      affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: " +
		"[{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {pool: cp}}}]}}\n      domain:"
	for i := range 4 {
		name := fmt.Sprint("cp-", i)
		f.create(name, "      domain:", apart, "labels: {", "labels: {pool: cp, ")
		if i < 3 {
			f.awaitGuest(name)
		}
	}
	f.awaitWarning("cp-3", "3 node(s) didn't match pod anti-affinity rules")

	// With these, as many run as both of the guide's clusters have.
	for i := range 3 {
		f.create(fmt.Sprint("worker-", i))
	}
	for i := range 3 {
		f.awaitGuest(fmt.Sprint("worker-", i))
	}
}

func testStartFailures(f fixture) {
	for _, test := range []struct {
		fault   string
		status  kubevirtv1.VirtualMachinePrintableStatus
		warning string
	}{
		{"no-capacity", "ErrorUnschedulable", "3 Insufficient memory"},
		{"unschedulable", "ErrorUnschedulable", "3 node(s) were unschedulable"},
		{"claim-missing", "ErrorPvcNotFound", "didn't find PVC"},
		{"attach-failed", "Starting", "failed to attach to node"},
		{"no-disk-space", "Starting", "not ready for workloads"},
		{"vm-crashing", "CrashLoopBackOff", "crashed"},
	} {
		f.setFaults(test.fault)
		f.create(test.fault)
		f.awaitWarning(test.fault, test.warning)
		f.awaitStatus(test.fault, test.status)
		f.setFaults()
		f.awaitGuest(test.fault)
	}
}

func testQuota(f fixture) {
	f.setFaults("quota=8Gi") // the VM's own limit, which leaves nothing for its overhead
	f.create("limited")
	f.awaitWarning("limited", "exceeded quota")
	f.setFaults()
	vm := f.awaitStatus("limited", kubevirtv1.VirtualMachineStatusStopped)
	if runStrategy(vm) != kubevirtv1.RunStrategyHalted || vm.Annotations[insufficientQuotaKey] == "" {
		f.Errorf("run strategy %s and annotations %v, want it halted with a note", runStrategy(vm), vm.Annotations)
	}
	f.must(f.user.vms.patch(f.Context(), vm, "", runStrategyPatch("Always")))
	if got := runStrategy(vm); got != kubevirtv1.RunStrategyRerunOnFailure {
		f.Errorf("left Halted for %s, want the saved RerunOnFailure", got)
	}
	f.awaitGuest("limited")
}

func testImages(f fixture) {
	for _, test := range []struct {
		fault, suffix    string
		imported, gaveUp bool
	}{
		{"image-iso", ".iso", true, false},
		{"image-compressed", ".raw.xz", true, false},
		{"image-compressed=rejected", ".raw.xz", false, true},
		{"image-import-failing", ".qcow2", false, true},
		{"image-import-stalled", ".qcow2", false, false},
	} {
		f.setFaults(test.fault)
		img := f.guideImage()
		if !strings.HasSuffix(img.Spec.URL, test.suffix) || img.Status.StorageClassName != "lh-"+string(img.UID) ||
			img.Status.is("Imported") != test.imported || img.Status.is("RetryLimitExceeded") != test.gaveUp {
			f.Errorf("under %s the image is %+v, %+v", test.fault, img.Spec, img.Status)
		}
	}
	f.setFaults()

	img := &image{ObjectMeta: named(guideNamespace, "own")}
	img.Spec.DisplayName, img.Spec.SourceType = f.guideImage().Spec.DisplayName, "download"
	img.Spec.URL = strings.Replace(guideImageURL(nil), guideSchematic, factory.SchematicID([]string{"util-linux-tools"}), 1)
	f.wantRefusal(f.user.images.create(f.Context(), img), 409, "A resource with the same name exists")
	img.Spec.DisplayName = "own"
	f.must(f.user.images.create(f.Context(), img))
	f.awaitLogged("image-imported", "own")
	f.wantRefusal(f.user.images.patch(f.Context(), img, "", fields{"spec": fields{"url": guideImageURL(nil)}}), 422, "url cannot be modified")
}

func TestSchematicIDsAreTheFactorys(t *testing.T) {
	for id, want := range map[string][]string{
		"376567988ad370138ad8b2698212367b8edcb69b5fd68c80be1f2ec7d603b4ba": nil,
		"613e1592b2da41ae5e265e8789429f22e121aab91cb4deb6bc3c0b6262961245": {"iscsi-tools", "util-linux-tools"},
		guideSchematic: {"iscsi-tools", "qemu-guest-agent"},
	} {
		if got, known := factory.Extensions(id); !known || !slices.Equal(got, want) {
			t.Errorf("extensionsOf(%s) = %v, %v, want %v", id, got, known, want)
		}
	}
	if got, known := factory.Extensions(strings.Repeat("0", 64)); known {
		t.Errorf("an unknown schematic has extensions %v", got)
	}
}

func TestDelaysFollowTheSeed(t *testing.T) {
	one, two := delays{realistic: true, seed: 1}, delays{realistic: true, seed: 2}
	first := one.boot("a")
	if first < 3*time.Second || first > 6*time.Second || first == two.boot("a") || first == one.boot("b") || first != one.boot("a") {
		t.Errorf("boot delays: %v, with another seed %v, for another VM %v", first, two.boot("a"), one.boot("b"))
	}
	if got := (delays{seed: 1}).boot("a"); got != 0 {
		t.Errorf("the fast profile boots in %v", got)
	}
}
