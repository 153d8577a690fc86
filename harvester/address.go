package harvester

import (
	"encoding/json"
	"maps"
	"net/netip"
	"slices"
	"strings"

	kubevirtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

const (
	cloudInitVolume = "cloudinitdisk"
	annotationMACs  = "harvesterhci.io/mac-address"
)

// StaticAddress is what a machine's link is given without DHCP. It needs a NoCloud image.
type StaticAddress struct {
	Address netip.Prefix `json:"address"`
	// Gateway, DNSServers and MTU may be left out.
	Gateway    netip.Addr   `json:"gateway,omitzero"`
	DNSServers []netip.Addr `json:"dnsServers,omitempty"`
	MTU        int          `json:"mtu,omitempty"`
}

// TakenMAC is a machine's MAC that another VM has.
type TakenMAC struct {
	Machine string `json:"machine"`
	MAC     string `json:"mac"`
	VM      string `json:"vm"`
}

// addCloudInit attaches a cidata volume. Whoever may list VMs can read it, so it holds no machine
// config: Talos passes over a cloud-config, and waits in maintenance mode at its address.
func addCloudInit(spec *kubevirtv1.VirtualMachineInstanceSpec, m Machine) {
	link := members{"addresses": []netip.Prefix{m.Static.Address}}
	if m.MAC != "" {
		link["match"] = members{"macaddress": strings.ToLower(m.MAC)}
	}
	if m.Static.Gateway.IsValid() {
		link["gateway4"] = m.Static.Gateway
	}
	if len(m.Static.DNSServers) > 0 {
		link["nameservers"] = members{"addresses": m.Static.DNSServers}
	}
	if m.Static.MTU > 0 {
		link["mtu"] = m.Static.MTU
	}
	network, _ := yaml.Marshal(members{"version": 2, "ethernets": members{"eth0": link}}) // plain data always encodes
	spec.Volumes = append(spec.Volumes, kubevirtv1.Volume{Name: cloudInitVolume, VolumeSource: kubevirtv1.VolumeSource{
		CloudInitNoCloud: &kubevirtv1.CloudInitNoCloudSource{UserData: "#cloud-config\n", NetworkData: string(network)},
	}})
	spec.Domain.Devices.Disks = append(spec.Domain.Devices.Disks, kubevirtv1.Disk{
		Name: cloudInitVolume, DiskDevice: kubevirtv1.DiskDevice{Disk: &kubevirtv1.DiskTarget{Bus: kubevirtv1.DiskBusVirtio}},
	})
}

// takenMAC looks among the VMs of one namespace. From 1.5 Harvester's webhook looks in the others.
func takenMAC(m Machine, vms []kubevirtv1.VirtualMachine) (TakenMAC, bool) {
	for i := range vms {
		same := func(mac string) bool { return mac != "" && strings.EqualFold(mac, m.MAC) }
		if vm := &vms[i]; vm.Name != m.Name && slices.ContainsFunc(macsOf(vm), same) {
			return TakenMAC{Machine: m.Name, MAC: strings.ToLower(m.MAC), VM: vm.Name}, true
		}
	}
	return TakenMAC{}, false
}

// macsOf lists those in the definition, and those that Harvester has noted.
func macsOf(vm *kubevirtv1.VirtualMachine) []string {
	var noted map[string]string
	_ = json.Unmarshal([]byte(vm.Annotations[annotationMACs]), &noted) // a VM that never ran has none
	macs := slices.Collect(maps.Values(noted))
	if vm.Spec.Template != nil {
		for _, device := range vm.Spec.Template.Spec.Domain.Devices.Interfaces {
			macs = append(macs, device.MacAddress)
		}
	}
	return macs
}
