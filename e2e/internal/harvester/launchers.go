package harvester

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"

	"github.com/furrow-dev/furrow/e2e/internal/faults"
)

// launcherOverhead is the memory that a VM costs beyond its own. The formula is assumed.
func launcherOverhead(domain *kubevirtv1.DomainSpec, s settings) int64 {
	cores := int64(cmp.Or(domain.CPU, &kubevirtv1.CPU{}).Cores)
	base := 240*mib + 8*mib*cores + domain.Resources.Limits.Memory().Value()/512
	return int64(float64(base)*max(s.overheadRatio, 1)) / mib * mib
}

func newLauncher(vmi *kubevirtv1.VirtualMachineInstance, s settings) *corev1.Pod {
	withOverhead := func(list corev1.ResourceList) corev1.ResourceList {
		list = list.DeepCopy()
		if memory, ok := list[corev1.ResourceMemory]; ok {
			memory.Add(bytesOf(launcherOverhead(&vmi.Spec.Domain, s)))
			list[corev1.ResourceMemory] = memory
		}
		return list
	}
	resources := vmi.Spec.Domain.Resources
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: vmi.Namespace, GenerateName: "virt-launcher-" + vmi.Name + "-",
			Labels:          map[string]string{"kubevirt.io": "virt-launcher", "kubevirt.io/created-by": string(vmi.UID), "vm.kubevirt.io/name": vmi.Name},
			Annotations:     map[string]string{"kubevirt.io/domain": vmi.Name},
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(vmi, kubevirtv1.VirtualMachineInstanceGroupVersionKind)},
		},
		Spec: corev1.PodSpec{
			Affinity: vmi.Spec.Affinity, NodeSelector: vmi.Spec.NodeSelector, RestartPolicy: corev1.RestartPolicyNever,
			Containers: []corev1.Container{{
				Name: "compute", Image: "virt-launcher",
				Resources: corev1.ResourceRequirements{Requests: withOverhead(resources.Requests), Limits: withOverhead(resources.Limits)},
			}},
		},
	}
	maps.Copy(pod.Labels, vmi.Labels)
	for _, v := range vmi.Spec.Volumes {
		if claim := v.PersistentVolumeClaim; claim != nil {
			pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{
				Name: v.Name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &claim.PersistentVolumeClaimVolumeSource},
			})
		}
	}
	return pod
}

func (w *world) launcherOf(vmi *kubevirtv1.VirtualMachineInstance) *corev1.Pod {
	for _, pod := range w.pods {
		if metav1.IsControlledBy(pod, vmi) && pod.DeletionTimestamp == nil {
			return pod
		}
	}
	return nil
}

// syncPod does for a pod what the garbage collector, the scheduler and the kubelet would.
func (c *controller) syncPod(ctx context.Context, w *world, pod *corev1.Pod) error {
	vmName := pod.Labels["vm.kubevirt.io/name"]
	vmi := find(w.vmis, pod.Namespace, vmName)
	switch {
	case pod.DeletionTimestamp != nil, vmName != "" && (vmi == nil || !metav1.IsControlledBy(pod, vmi)):
		return c.api.pods.delete(ctx, pod)
	case pod.Spec.NodeName == "":
		return c.schedule(ctx, w, pod)
	case pod.Status.Phase == corev1.PodRunning:
		return nil
	}
	if vmName != "" {
		if attached, err := c.attach(ctx, w, pod, vmName); !attached || !c.waited("launch/"+string(pod.UID), c.delays.launch(vmName)) {
			return err
		}
	}
	pod.Status.Phase = corev1.PodRunning
	pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue})
	return c.api.pods.update(ctx, pod, "status")
}

// attach reports whether the pod's volumes are attached. Why one is not shows only in the pod's events.
func (c *controller) attach(ctx context.Context, w *world, pod *corev1.Pod, vmName string) (bool, error) {
	for _, source := range pod.Spec.Volumes {
		var cause string
		switch v := c.volumeOf(w, pod.Namespace, source.PersistentVolumeClaim.ClaimName); {
		case v == nil:
			return false, nil
		case len(v.hosts) == 0:
			cause = fmt.Sprintf("%q : rpc error: code = Aborted desc = volume %[1]s is not ready for workloads", v.name)
		case c.faults.Has(faults.AttachFailed, vmName):
			cause = fmt.Sprintf("%q : rpc error: code = DeadlineExceeded desc = volume %[1]s failed to attach to node %s", v.name, pod.Spec.NodeName)
		default:
			continue
		}
		return false, c.event(ctx, c.api.pods.reference(pod), corev1.EventTypeWarning, "attachdetach-controller", "FailedAttachVolume",
			"AttachVolume.Attach failed for volume "+cause)
	}
	return true, nil
}

// volumeOf returns the volume of a bound claim, or nil.
func (c *controller) volumeOf(w *world, namespace, name string) *volume {
	if claim := find(w.claims, namespace, name); claim != nil && claim.Status.Phase == corev1.ClaimBound {
		return c.volumes[claim.UID]
	}
	return nil
}
