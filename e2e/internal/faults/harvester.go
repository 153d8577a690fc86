package faults

// Conditions of Harvester and its hosts.
const (
	PowerOff                  Name = "power-off"
	KubeconfigInternalAddress Name = "kubeconfig-internal-address"
	HarvesterUnknownCA        Name = "harvester-unknown-ca"
	TokenExpired              Name = "token-expired"
	RightMissing              Name = "right-missing"
	NamespaceRightsOnly       Name = "namespace-rights-only"
	WatchesExpired            Name = "watches-expired"
	HoldWrite                 Name = "hold-write"
	HoldReply                 Name = "hold-reply"
	DropReply                 Name = "drop-reply"
	ImageISO                  Name = "image-iso"
	ImageCompressed           Name = "image-compressed"
	ImageImportFailing        Name = "image-import-failing"
	ImageImportStalled        Name = "image-import-stalled"
	NoCapacity                Name = "no-capacity"
	NoDiskSpace               Name = "no-disk-space"
	Quota                     Name = "quota"
	StorageQuota              Name = "storage-quota"
	Unschedulable             Name = "unschedulable"
	ClaimMissing              Name = "claim-missing"
	AttachFailed              Name = "attach-failed"
	VMCrashing                Name = "vm-crashing"
	GuestAgentSilent          Name = "no-guest-agent"
)

func harvesterKinds() []Kind {
	const write = "VERB/RESOURCE[/NAME][~TEXT]"
	return []Kind{
		{PowerOff, "VM", "The VM loses power at once and stays off. It boots again when the fault is cleared."},
		{KubeconfigInternalAddress, "", "The workstation's kubeconfig names https://127.0.0.1:6443, as a host's own does."},
		{HarvesterUnknownCA, "", "Harvester presents a certificate from a CA that the kubeconfig lacks."},
		{TokenExpired, "", "The kubeconfig's token is no longer known. Open watches end."},
		{RightMissing, "VERB/RESOURCE", "The user's role lacks that right; * is every verb. The default is create/virtualmachines."},
		{NamespaceRightsOnly, "", "The user has rights in the namespace default, and none in the cluster."},
		{WatchesExpired, "", "Each open watch ends with 410 Gone, once."},
		{HoldWrite, write, "The next such write waits, not yet applied, until the fault is cleared. It is lost if its sender leaves."},
		{HoldReply, write, "The next such write is applied, and its reply waits until the fault is cleared."},
		{DropReply, write, "The next such write is applied, and its reply is lost."},
		{ImageISO, "", "The guide's image was imported from the installer ISO."},
		{ImageCompressed, "rejected", "The guide's image was imported from a .raw.xz file. With =rejected, such imports fail."},
		{ImageImportFailing, "", "Downloads of images fail, the guide's included."},
		{ImageImportStalled, "", "Downloads of images stop part way, the guide's included."},
		{NoCapacity, "", "Other workloads leave each host 2 GiB of memory at most."},
		{NoDiskSpace, "", "Other volumes leave each host 10 GiB of disk at most."},
		{Quota, "MEMORY", "The namespace default has a quota on memory limits, 8Gi unless given."},
		{StorageQuota, "SIZE", "The namespace default has a quota on storage, 40Gi unless given."},
		{Unschedulable, "HOST", "The host (harvester-1 to harvester-3) is cordoned."},
		{ClaimMissing, "VM", "Harvester does not make the claims that the VM's templates ask for."},
		{AttachFailed, "VM", "The VM's volumes do not attach when it starts."},
		{VMCrashing, "VM", "QEMU exits each time the VM starts."},
		{GuestAgentSilent, "VM", "Nothing arrives on the VM's guest agent channel."},
	}
}
