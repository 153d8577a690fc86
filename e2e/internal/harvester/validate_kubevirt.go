package harvester

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	kubevirtv1 "kubevirt.io/api/core/v1"
)

// causes collects what KubeVirt holds against a VM; it reports all at once.
type causes []string

func (c *causes) when(wrong bool, format string, args ...any) {
	if wrong {
		*c = append(*c, fmt.Sprintf(format, args...))
	}
}

func (a *admission) validateAsKubeVirt(ctx context.Context, req *admissionv1.AdmissionRequest) ([]jsonPatch, error) {
	return withObjects(ctx, req, refusing(func(_ context.Context, vm, _ *kubevirtv1.VirtualMachine) error {
		if vm.Spec.Template == nil {
			return invalid("missing virtual machine template")
		}
		var c causes
		c.checkRunStrategy(&vm.Spec)
		c.checkMachine(&vm.Spec.Template.Spec)
		c.checkDisks(&vm.Spec.Template.Spec)
		c.checkInterfaces(&vm.Spec.Template.Spec)
		if len(c) > 0 {
			return invalid("%s", strings.Join(c, ", "))
		}
		return nil
	}))
}

func (c *causes) checkRunStrategy(spec *kubevirtv1.VirtualMachineSpec) {
	c.when(spec.Running != nil && spec.RunStrategy != nil, "Running and RunStrategy are mutually exclusive")
	c.when(spec.Running == nil && spec.RunStrategy == nil, "RunStrategy must be specified")
	if strategy := spec.RunStrategy; strategy != nil {
		c.when(!slices.Contains([]kubevirtv1.VirtualMachineRunStrategy{
			kubevirtv1.RunStrategyAlways, kubevirtv1.RunStrategyHalted, kubevirtv1.RunStrategyManual,
			kubevirtv1.RunStrategyRerunOnFailure, kubevirtv1.RunStrategyOnce,
		}, *strategy), "Invalid RunStrategy (%s)", *strategy)
	}
}

func (c *causes) checkMachine(spec *kubevirtv1.VirtualMachineInstanceSpec) {
	domain := &spec.Domain
	c.when(spec.Hostname != "" && len(validation.IsDNS1123Label(spec.Hostname)) > 0,
		"spec.template.spec.hostname does not conform to the kubernetes DNS_LABEL rules")
	if cpu := domain.CPU; cpu != nil {
		c.when(cpu.MaxSockets != 0 && cpu.Sockets > cpu.MaxSockets, "Number of sockets in CPU topology is greater than the maximum sockets allowed")
	}
	if firmware := domain.Firmware; firmware != nil && firmware.Bootloader != nil && firmware.Bootloader.EFI != nil {
		secureBoot := *cmp.Or(firmware.Bootloader.EFI.SecureBoot, new(true))
		smm := domain.Features != nil && domain.Features.SMM != nil && *cmp.Or(domain.Features.SMM.Enabled, new(true))
		c.when(secureBoot && !smm, "spec.template.spec.domain.firmware.bootloader has EFI SecureBoot enabled. SecureBoot requires SMM, which is currently disabled.")
		c.when(firmware.Bootloader.BIOS != nil, "spec.template.spec.domain.firmware.bootloader has both EFI and BIOS configured, but they are mutually exclusive.")
	}
}

func (c *causes) checkDisks(spec *kubevirtv1.VirtualMachineInstanceSpec) {
	serial := regexp.MustCompile(`^[A-Za-z0-9_.+-]{0,256}$`)
	var names []string
	var orders []uint
	for i, disk := range spec.Domain.Devices.Disks {
		field := fmt.Sprintf("spec.template.spec.domain.devices.disks[%d]", i)
		c.when(!slices.ContainsFunc(spec.Volumes, func(v kubevirtv1.Volume) bool { return v.Name == disk.Name }), "%s.Name '%s' not found.", field, disk.Name)
		c.when(slices.Contains(names, disk.Name), "%s and an earlier disk must not have the same Name.", field)
		c.when(len(validation.IsDNS1123Label(disk.Name)) > 0, "%s.name must be a lowercase RFC 1123 label", field)
		c.when(!serial.MatchString(disk.Serial), "%s.serial must be made up of the following characters [A-Za-z0-9_.+-], and 256 at most, if specified", field)
		if disk.Disk != nil {
			bus := disk.Disk.Bus
			c.when(bus == "ide", "IDE bus is not supported")
			c.when(!slices.Contains([]kubevirtv1.DiskBus{"", "ide", "virtio", "sata", "scsi", "usb"}, bus), "%s is set with an unrecognized bus %s", field, bus)
		}
		if order := disk.BootOrder; order != nil {
			c.when(*order < 1, "%s must have a boot order > 0, if supplied", field)
			c.when(slices.Contains(orders, *order), "Boot order for %s.bootOrder already set for a different device.", field)
			orders = append(orders, *order)
		}
		names = append(names, disk.Name)
	}
	for i, volume := range spec.Volumes {
		c.when(!slices.Contains(names, volume.Name), "spec.template.spec.domain.volumes[%d].name '%s' not found.", i, volume.Name)
	}
}

func (c *causes) checkInterfaces(spec *kubevirtv1.VirtualMachineInstanceSpec) {
	var names []string
	for i, nic := range spec.Domain.Devices.Interfaces {
		field := fmt.Sprintf("spec.template.spec.domain.devices.interfaces[%d]", i)
		c.when(!slices.ContainsFunc(spec.Networks, func(n kubevirtv1.Network) bool { return n.Name == nic.Name }), "%s.name '%s' not found.", field, nic.Name)
		c.when(slices.Contains(names, nic.Name), "Only one interface can be connected to one specific network")
		c.when(nic.Masquerade != nil && multusNetwork(spec, nic.Name) != "", "Masquerade interface only implemented with pod network")
		c.when(nic.BootOrder != nil && *nic.BootOrder < 1, "%s must have a boot order > 0, if supplied", field)
		if nic.MacAddress != "" {
			mac, err := net.ParseMAC(nic.MacAddress)
			c.when(err != nil || len(mac) != 6, "interface %s.name has malformed MAC address (%s).", field, nic.MacAddress)
		}
		names = append(names, nic.Name)
	}
	for i, attached := range spec.Networks {
		c.when(!slices.Contains(names, attached.Name), "spec.template.spec.networks[%d].name '%s' not found.", i, attached.Name)
		c.when((attached.Pod == nil) == (attached.Multus == nil), "spec.template.spec.networks[%d] should have exactly one network type", i)
	}
}
