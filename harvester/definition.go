package harvester

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	kubevirtv1 "kubevirt.io/api/core/v1"
)

const (
	annotationClaimTemplates = "harvesterhci.io/volumeClaimTemplates"
	annotationImageID        = "harvesterhci.io/imageId"

	nicName = "nic0"

	mib = int64(1) << 20
	gib = int64(1) << 30
)

// serialPattern keeps to what virtio shows a guest, and to what ownsClaim can take apart.
var serialPattern = regexp.MustCompile(`^[a-z0-9]{1,20}$`)

func (t Target) validate(m Machine) error {
	if !strings.HasPrefix(m.Name, t.Cluster+"-") {
		return permanentf("the name must start with %s-", t.Cluster)
	}
	if m.CPU < 1 || m.MemoryMiB < 1 || m.Incarnation < 0 {
		return permanentf("CPU and memory must be above 0, and the incarnation not below")
	}
	seen := map[string]bool{}
	for _, disk := range m.disks("") {
		if !serialPattern.MatchString(disk.Serial) || seen[disk.Serial] {
			return permanentf("disk serial %q must be unique, and 1 to 20 lower-case letters and digits", disk.Serial)
		}
		if disk.SizeGiB < 1 {
			return permanentf("disk %s must have at least 1 GiB", disk.Serial)
		}
		seen[disk.Serial] = true
	}
	return nil
}

// define builds a VM as Harvester's own tools do: its controller makes the disks from an annotation,
// which is the only way that fills the root disk for every kind of image.
func (t Target) define(m Machine, image Image) (*kubevirtv1.VirtualMachine, error) {
	if err := t.validate(m); err != nil {
		return nil, err
	}
	claims, err := json.Marshal(t.claimTemplates(m, image))
	if err != nil {
		return nil, err
	}
	labels := t.labels()
	labels["harvesterhci.io/os"] = "linux"
	labels[labelMachine] = m.Name
	labels[labelIncarnation] = strconv.Itoa(m.Incarnation)
	return &kubevirtv1.VirtualMachine{
		ObjectMeta: metav1.ObjectMeta{
			Name: m.Name, Namespace: t.Namespace, Labels: labels,
			Annotations: map[string]string{
				annotationClaimTemplates:      string(claims),
				"field.cattle.io/description": "Talos node of cluster " + t.Cluster + ", managed by Furrow",
			},
		},
		Spec: kubevirtv1.VirtualMachineSpec{
			RunStrategy: new(kubevirtv1.RunStrategyRerunOnFailure),
			Template:    t.template(m),
		},
	}, nil
}

func (t Target) claimTemplates(m Machine, image Image) []corev1.PersistentVolumeClaim {
	var claims []corev1.PersistentVolumeClaim
	for _, disk := range m.disks(image.StorageClass) {
		claim := corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Name: t.claimName(m, disk.Serial), Labels: t.labels()},
			Spec: corev1.PersistentVolumeClaimSpec{
				AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteMany},
				VolumeMode:  new(corev1.PersistentVolumeBlock),
				Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{
					corev1.ResourceStorage: *resource.NewQuantity(int64(disk.SizeGiB)*gib, resource.BinarySI),
				}},
			},
		}
		if disk.StorageClass != "" {
			claim.Spec.StorageClassName = &disk.StorageClass
		}
		claims = append(claims, claim)
	}
	claims[0].Annotations = map[string]string{annotationImageID: image.Name}
	return claims
}

func (t Target) template(m Machine) *kubevirtv1.VirtualMachineInstanceTemplateSpec {
	labels := t.labels()
	labels["harvesterhci.io/vmName"] = m.Name
	labels[labelPool] = m.Pool
	spec := kubevirtv1.VirtualMachineInstanceSpec{
		Hostname:         m.Name,
		EvictionStrategy: new(kubevirtv1.EvictionStrategyLiveMigrateIfPossible),
		Affinity:         t.spread(m.Pool),
		Domain:           domain(m),
		Networks: []kubevirtv1.Network{{Name: nicName, NetworkSource: kubevirtv1.NetworkSource{
			Multus: &kubevirtv1.MultusNetwork{NetworkName: t.qualify(t.Network)},
		}}},
	}
	for _, disk := range m.disks("") {
		claim := corev1.PersistentVolumeClaimVolumeSource{ClaimName: t.claimName(m, disk.Serial)}
		spec.Volumes = append(spec.Volumes, kubevirtv1.Volume{Name: disk.Serial, VolumeSource: kubevirtv1.VolumeSource{
			PersistentVolumeClaim: &kubevirtv1.PersistentVolumeClaimVolumeSource{PersistentVolumeClaimVolumeSource: claim},
		}})
	}
	if m.Static != nil {
		addCloudInit(&spec, m)
	}
	return &kubevirtv1.VirtualMachineInstanceTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: spec}
}

// spread is a soft rule, because a hard one blocks migration when there are as many machines as hosts.
func (t Target) spread(pool string) *corev1.Affinity {
	return &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{
			Weight: 100,
			PodAffinityTerm: corev1.PodAffinityTerm{
				TopologyKey:   corev1.LabelHostname,
				LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{labelClusterUID: t.ClusterUID, labelPool: pool}},
			},
		}},
	}}
}

// domain gives only limits: Harvester derives the requests from its overcommit setting.
func domain(m Machine) kubevirtv1.DomainSpec {
	var disks []kubevirtv1.Disk
	for _, disk := range m.disks("") {
		disks = append(disks, kubevirtv1.Disk{
			Name: disk.Serial, Serial: disk.Serial,
			DiskDevice: kubevirtv1.DiskDevice{Disk: &kubevirtv1.DiskTarget{Bus: kubevirtv1.DiskBusVirtio}},
		})
	}
	disks[0].BootOrder = new(uint(1))
	return kubevirtv1.DomainSpec{
		CPU: &kubevirtv1.CPU{Cores: uint32(m.CPU), Sockets: 1, Threads: 1},
		Resources: kubevirtv1.ResourceRequirements{Limits: corev1.ResourceList{
			corev1.ResourceCPU:    *resource.NewQuantity(int64(m.CPU), resource.DecimalSI),
			corev1.ResourceMemory: *resource.NewQuantity(int64(m.MemoryMiB)*mib, resource.BinarySI),
		}},
		Features: &kubevirtv1.Features{ACPI: kubevirtv1.FeatureState{Enabled: new(true)}},
		Firmware: &kubevirtv1.Firmware{
			UUID: types.UID(m.UUID),
			// Left unset, Secure Boot would be on.
			Bootloader: &kubevirtv1.Bootloader{EFI: &kubevirtv1.EFI{SecureBoot: new(false)}},
		},
		Devices: kubevirtv1.Devices{
			Disks: disks,
			Interfaces: []kubevirtv1.Interface{{
				Name: nicName, Model: kubevirtv1.VirtIO, MacAddress: strings.ToLower(m.MAC),
				InterfaceBindingMethod: kubevirtv1.InterfaceBindingMethod{Bridge: &kubevirtv1.InterfaceBridge{}},
			}},
		},
	}
}
