package faults

// Faults inside a VM.
const (
	DataVolumeUnmounted Name = "data-volume-unmounted"
	DataDiskMissing     Name = "data-disk-missing"
	DataVolumeReadOnly  Name = "data-volume-read-only"
	DataVolumeFull      Name = "data-volume-full"
	ConfigRejected      Name = "config-rejected"
	ForeignTalos        Name = "foreign-talos"
	WrongUUID           Name = "wrong-uuid"
	UUIDByteSwapped     Name = "uuid-byte-swapped"
	AgentKilled         Name = "agent-killed"
	ExtensionMissing    Name = "extension-missing"
	Reboot              Name = "reboot"
	ClockBehind         Name = "clock-behind"
	TalosCallHeld       Name = "talos-call-held"
	TalosReplyHeld      Name = "talos-reply-held"
	TalosReplyDropped   Name = "talos-reply-dropped"
	UpgradeBootFails    Name = "upgrade-boot-fails"
	UpgradeBootHangs    Name = "upgrade-boot-hangs"
)

func nodeKinds() []Kind {
	const vm, rpc = "VM", "[VM/]RPC"
	return []Kind{
		{DataVolumeUnmounted, vm, "user volumes are provisioned but not mounted"},
		{DataDiskMissing, vm, "the guest sees only its system disk"},
		{DataVolumeReadOnly, vm, "user volumes' file systems have turned read-only"},
		{DataVolumeFull, vm, "user volumes have no free space"},
		{ConfigRejected, vm, "the config validator knows only the Kubernetes versions of Talos 1.9"},
		{ForeignTalos, vm, "the Talos port is answered with another cluster's certificates"},
		{WrongUUID, vm, "the firmware reports another machine's UUID and serial number"},
		{UUIDByteSwapped, vm, "the firmware's UUID has its first three groups in the other byte order"},
		{AgentKilled, vm, "every furrow-agent process is killed as it starts"},
		{ExtensionMissing, "EXTENSION", "the disk image lacks a system extension, such as iscsi-tools"},
		{Reboot, vm, "the guest resets, once, with no orderly shutdown"},
		{ClockBehind, vm, "the Talos API's clock is an hour behind until time is synced"},
		{TalosCallHeld, rpc, "calls of a Talos RPC, such as Bootstrap, wait before they take effect"},
		{TalosReplyHeld, rpc, "calls of a Talos RPC take effect, and their replies wait"},
		{TalosReplyDropped, rpc, "the next call of a Talos RPC takes effect and loses its connection"},
		{UpgradeBootFails, vm, "a newly installed Talos fails early in its boot, and the node rolls back"},
		{UpgradeBootHangs, vm, "a newly installed Talos hangs before it has a network"},
	}
}
