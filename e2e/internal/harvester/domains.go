package harvester

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"math"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/furrow-dev/furrow/e2e/internal/faults"
	"github.com/furrow-dev/furrow/e2e/internal/machine"
)

// Where an interface's status comes from.
const (
	sourceMultus = "multus-status"
	sourceDomain = "domain, multus-status"
	sourceAgent  = "guest-agent"
	sourceAll    = "domain, guest-agent, multus-status"
)

// domain is a running QEMU.
type domain struct {
	cutPower context.CancelFunc
	// powerButton is closed to press it.
	powerButton chan struct{}
	// done is closed when it has ended, and err is then why it could not run.
	done chan struct{}
	err  error
	// agent is the guest agent's last answer, or nil while it is not connected.
	agent atomic.Pointer[[]machine.Interface]
}

// startDomain runs the VM. With nothing bootable on its first disk QEMU runs all the same, and no guest does.
func (c *controller) startDomain(ctx context.Context, w *world, vmi *kubevirtv1.VirtualMachineInstance) {
	ctx, cutPower := context.WithCancel(ctx)
	d := &domain{cutPower: cutPower, powerButton: make(chan struct{}), done: make(chan struct{})}
	c.domains[vmi.UID] = d
	vm, bootable := c.describeDomain(w, vmi)
	vm.PowerButton = d.powerButton
	c.config.Log.Condition("vm-running", vmi.Name, vmi.Status.NodeName)
	go c.pollAgent(ctx, d, vm.Machine.GuestAgentFile)
	go func() {
		defer c.wakeNow()
		defer close(d.done)
		if !bootable {
			c.config.Log.Condition("vm-unbootable", vm.Machine.Name, "")
			<-ctx.Done()
			return
		}
		if d.err = c.config.Hypervisor.Run(ctx, vm); d.err != nil {
			slog.Error("run VM", "error", d.err)
		}
	}()
}

func (c *controller) describeDomain(w *world, vmi *kubevirtv1.VirtualMachineInstance) (vm Domain, bootable bool) {
	firmware := cmp.Or(vmi.Spec.Domain.Firmware, &kubevirtv1.Firmware{})
	vm = Domain{Namespace: vmi.Namespace, BootDelay: c.delays.boot(vmi.Name), Machine: machine.Machine{
		Name: vmi.Name, UUID: string(firmware.UUID), Serial: firmware.Serial, MAC: randomMAC(),
		GuestAgentFile: filepath.Join(c.config.Dir, "agent-"+string(vmi.UID)+".json"),
	}}
	describeHardware(&vm.Machine, vmi)
	if nics := vmi.Spec.Domain.Devices.Interfaces; len(nics) > 0 {
		vm.Machine.MAC, vm.OnVLAN = strings.ToLower(nics[0].MacAddress), w.onSiteVLAN(vmi, nics[0].Name)
	}
	type attached struct {
		machine.Disk
		order  uint
		system *machine.Image
	}
	var disks []attached
	letters := map[string]rune{"vd": 'a', "sd": 'a'}
	for _, disk := range vmi.Spec.Domain.Devices.Disks {
		i := slices.IndexFunc(vmi.Spec.Volumes, func(v kubevirtv1.Volume) bool { return v.Name == disk.Name && v.PersistentVolumeClaim != nil })
		if i < 0 || disk.CDRom != nil {
			continue
		}
		v, prefix := c.volumeOf(w, vmi.Namespace, vmi.Spec.Volumes[i].PersistentVolumeClaim.ClaimName), "sd"
		if disk.Disk != nil && disk.Disk.Bus == kubevirtv1.DiskBusVirtio {
			prefix, disk.Serial = "vd", disk.Serial[:min(len(disk.Serial), 20)]
		}
		if v != nil {
			device := machine.Disk{Device: prefix + string(letters[prefix]), Serial: disk.Serial, SizeBytes: uint64(v.size), Dir: v.dir}
			disks = append(disks, attached{device, *cmp.Or(disk.BootOrder, new(uint(math.MaxUint))), v.system})
			letters[prefix]++
		}
	}
	slices.SortStableFunc(disks, func(a, b attached) int { return cmp.Compare(a.order, b.order) })
	if len(disks) == 0 || disks[0].system == nil {
		return vm, false
	}
	vm.Machine.Image = *disks[0].system
	for _, disk := range disks {
		vm.Machine.Disks = append(vm.Machine.Disks, disk.Disk)
	}
	return vm, true
}

// describeHardware adds the instance's size, and the cidata volume that KubeVirt makes from inline data.
func describeHardware(m *machine.Machine, vmi *kubevirtv1.VirtualMachineInstance) {
	spec := &vmi.Spec.Domain
	if cpu := spec.CPU; cpu != nil {
		m.CPUs = int(cpu.Cores * cpu.Sockets * cpu.Threads)
	}
	if spec.Memory != nil && spec.Memory.Guest != nil {
		m.MemoryBytes = uint64(spec.Memory.Guest.Value())
	}
	for _, volume := range vmi.Spec.Volumes {
		if source := volume.CloudInitNoCloud; source != nil {
			m.CIData = map[string]string{
				"meta-data": jsonText(fields{"instance-id": m.UUID, "local-hostname": cmp.Or(vmi.Spec.Hostname, vmi.Name)}),
				"user-data": source.UserData,
			}
			if source.NetworkData != "" {
				m.CIData["network-config"] = source.NetworkData
			}
		}
	}
}

// pollAgent asks the guest agent for its interfaces as seldom as KubeVirt does, but notices at once when
// it connects or goes.
func (c *controller) pollAgent(ctx context.Context, d *domain, file string) {
	var last string
	var pause time.Duration
	var due time.Time
	for tick := time.Tick(100 * time.Millisecond); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		data, _ := os.ReadFile(file) // no file, no agent
		switch {
		case len(data) == 0:
			pause = 0
		case pause > 0 && time.Now().Before(due):
			continue
		default:
			pause = c.delays.agentPoll(pause)
			due = time.Now().Add(pause)
		}
		if string(data) == last {
			continue
		}
		last = string(data)
		if links := new([]machine.Interface); json.Unmarshal(data, links) == nil {
			d.agent.Store(links)
		} else {
			d.agent.Store(nil)
		}
		c.wakeNow()
	}
}

func (c *controller) stopDomain(uid types.UID) {
	if d := c.domains[uid]; d != nil {
		d.cutPower()
		<-d.done
		delete(c.domains, uid)
	}
}

func (c *controller) stopDomainsWithoutVMI(w *world) {
	for uid := range c.domains {
		if !slices.ContainsFunc(w.vmis, func(vmi *kubevirtv1.VirtualMachineInstance) bool { return vmi.UID == uid }) {
			c.stopDomain(uid)
		}
	}
}

// observeDomain brings the VMI's status up to date with its domain and guest agent.
func (c *controller) observeDomain(ctx context.Context, vmi *kubevirtv1.VirtualMachineInstance) error {
	d := c.domains[vmi.UID]
	select {
	case <-d.done:
		if d.err != nil {
			vmi.Status.Phase = kubevirtv1.Failed
			return c.event(ctx, c.api.vmis.reference(vmi), corev1.EventTypeWarning, "virt-handler", "SyncFailed", d.err.Error())
		}
		vmi.Status.Phase = kubevirtv1.Succeeded
		return nil
	default:
	}
	var links []machine.Interface
	if answer := d.agent.Load(); answer != nil && !c.faults.Has(faults.GuestAgentSilent, vmi.Name) {
		links = *answer
		vmi.Status.Conditions = append(vmi.Status.Conditions, instanceCondition{Type: kubevirtv1.VirtualMachineInstanceAgentConnected, Status: corev1.ConditionTrue})
	}
	vmi.Status.Phase, vmi.Status.Interfaces = kubevirtv1.Running, interfaceStatus(vmi, links)
	if len(vmi.Status.Interfaces) == 0 {
		return nil
	}
	addresses := strings.Join(vmi.Status.Interfaces[0].IPs, " ")
	return c.once("addresses/"+string(vmi.UID), addresses, func() error {
		c.config.Log.Condition("vm-addresses", vmi.Name, addresses)
		return nil
	})
}

// interfaceStatus matches the guest's links to the VM's by MAC, and appends the rest without a name.
func interfaceStatus(vmi *kubevirtv1.VirtualMachineInstance, links []machine.Interface) []kubevirtv1.VirtualMachineInstanceNetworkInterface {
	var statuses []kubevirtv1.VirtualMachineInstanceNetworkInterface
	for _, nic := range vmi.Spec.Domain.Devices.Interfaces {
		statuses = append(statuses, kubevirtv1.VirtualMachineInstanceNetworkInterface{
			Name: nic.Name, MAC: strings.ToLower(nic.MacAddress), InfoSource: sourceDomain, LinkState: "up", QueueCount: 1,
		})
	}
	for _, link := range links {
		if link.Name == "lo" {
			continue
		}
		i := slices.IndexFunc(statuses, func(s kubevirtv1.VirtualMachineInstanceNetworkInterface) bool {
			return s.Name != "" && strings.EqualFold(s.MAC, link.MAC)
		})
		if i >= 0 {
			statuses[i].InfoSource = sourceAll
		} else {
			i, statuses = len(statuses), append(statuses, kubevirtv1.VirtualMachineInstanceNetworkInterface{MAC: link.MAC, InfoSource: sourceAgent})
		}
		statuses[i].InterfaceName, statuses[i].IPs = link.Name, slices.Clone(link.Addresses)
		slices.SortStableFunc(statuses[i].IPs, func(a, b string) int { return cmp.Compare(addressRank(a), addressRank(b)) })
		if len(link.Addresses) > 0 {
			statuses[i].IP = statuses[i].IPs[0]
		}
	}
	return statuses
}

// addressRank puts IPv4 first, and within it the worst case for a client: an address that is not from the
// site's DHCP pool, such as a VIP, before the node's own.
func addressRank(text string) int {
	switch address, _ := netip.ParseAddr(text); {
	case !address.Is4():
		return 2
	case address.As4()[3] >= 100 && address.As4()[3] <= 199:
		return 1
	default:
		return 0
	}
}
