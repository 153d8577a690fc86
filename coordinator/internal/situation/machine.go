package situation

import "github.com/furrow-dev/furrow/harvester"

// Machine is the VM that the spec and the record ask for.
func (n Node) Machine() harvester.Machine {
	m := harvester.Machine{
		Name: n.Name, Pool: string(n.Role),
		Incarnation: n.Record.Incarnation, UUID: n.Record.UUID, MAC: n.Record.MAC,
		CPU: n.CPU, MemoryMiB: n.MemoryMB, RootGiB: n.DiskGB,
	}
	for _, volume := range n.Volumes {
		m.Disks = append(m.Disks, harvester.Disk{Serial: volume.Serial, SizeGiB: volume.SizeGB, StorageClass: volume.StorageClass})
	}
	return m
}
