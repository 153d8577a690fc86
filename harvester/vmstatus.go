package harvester

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"
)

const (
	annotationQuota = "harvesterhci.io/insufficient-resource-quota"
	maxEvents       = 5
)

func (t Target) describeVMs(
	vms []kubevirtv1.VirtualMachine, instances []kubevirtv1.VirtualMachineInstance,
	claims []corev1.PersistentVolumeClaim, events []corev1.Event,
) map[string]VM {
	byName := make(map[string]*kubevirtv1.VirtualMachineInstance, len(instances))
	for i := range instances {
		byName[instances[i].Name] = &instances[i]
	}
	described := map[string]VM{}
	for i := range vms {
		vm := &vms[i]
		if !t.ownsVM(vm) && !strings.HasPrefix(vm.Name, t.Cluster) {
			continue
		}
		view, nic := t.describeDefinition(vm)
		if instance := byName[vm.Name]; instance != nil && isInstanceOf(instance, vm) {
			view.addInstance(instance, nic)
			view.DisksOutgrown = view.Running && outgrown(vm, instance)
		}
		view.Disks = describeDisks(vm, claims)
		if !view.Running {
			view.Reason, view.Message = whyNotRunning(vm)
			view.Events = warningsAbout(vm, events)
		}
		described[vm.Name] = view
	}
	return described
}

// isInstanceOf is false for the last instance of an earlier VM of the same name.
func isInstanceOf(instance *kubevirtv1.VirtualMachineInstance, vm *kubevirtv1.VirtualMachine) bool {
	owner := metav1.GetControllerOf(instance)
	return owner == nil || owner.UID == vm.UID
}

// describeDefinition also returns the name of the VM's interface on the target's network.
func (t Target) describeDefinition(vm *kubevirtv1.VirtualMachine) (view VM, nic string) {
	incarnation, _ := strconv.Atoi(vm.Labels[labelIncarnation])
	view = VM{
		UID: string(vm.UID), OwnerUID: vm.Labels[labelClusterUID], Ours: t.ownsVM(vm),
		Creator: vm.Labels[labelCreator], Incarnation: incarnation,
		Status: string(vm.Status.PrintableStatus), Deleting: vm.DeletionTimestamp != nil,
		CreatedAt: vm.CreationTimestamp.Time, Claims: claimsOf(vm),
	}
	if vm.Spec.Template == nil {
		return view, ""
	}
	spec := &vm.Spec.Template.Spec
	view.Size = sizeOf(&spec.Domain)
	if spec.Domain.Firmware != nil {
		view.UUID = string(spec.Domain.Firmware.UUID)
	}
	i := slices.IndexFunc(spec.Networks, func(n kubevirtv1.Network) bool {
		return n.Multus != nil && t.qualify(n.Multus.NetworkName) == t.qualify(t.Network)
	})
	if i < 0 {
		return view, ""
	}
	nic = spec.Networks[i].Name
	for _, device := range spec.Domain.Devices.Interfaces {
		if device.Name == nic {
			view.MAC = strings.ToLower(device.MacAddress)
		}
	}
	return view, nic
}

func (v *VM) addInstance(instance *kubevirtv1.VirtualMachineInstance, nic string) {
	status := &instance.Status
	v.Host = status.NodeName
	v.Running = status.Phase == kubevirtv1.Running && instance.DeletionTimestamp == nil
	if !v.Running {
		return
	}
	v.RunningSize = sizeOf(&instance.Spec.Domain)
	v.RunningSince = instance.CreationTimestamp.Time
	for _, transition := range status.PhaseTransitionTimestamps {
		if transition.Phase == kubevirtv1.Running {
			v.RunningSince = transition.PhaseTransitionTimestamp.Time
		}
	}
	v.GuestAgent = slices.ContainsFunc(status.Conditions, func(c kubevirtv1.VirtualMachineInstanceCondition) bool {
		return c.Type == kubevirtv1.VirtualMachineInstanceAgentConnected && c.Status == corev1.ConditionTrue
	})
	for _, link := range status.Interfaces {
		// The guest's own interfaces, such as the CNI's, are listed with no name.
		if nic == "" || link.Name != nic || (v.MAC != "" && !strings.EqualFold(link.MAC, v.MAC)) {
			continue
		}
		for _, text := range append([]string{link.IP}, link.IPs...) {
			if address, err := netip.ParseAddr(text); err == nil && !slices.Contains(v.Addresses, address) {
				v.Addresses = append(v.Addresses, address)
			}
		}
	}
}

// whyNotRunning looks at causes before symptoms: a missing claim also shows as an unschedulable pod.
func whyNotRunning(vm *kubevirtv1.VirtualMachine) (reason, message string) {
	if message, ok := vm.Annotations[annotationQuota]; ok {
		return ReasonQuota, message
	}
	for _, bad := range []struct {
		condition kubevirtv1.VirtualMachineConditionType
		status    corev1.ConditionStatus
	}{
		{kubevirtv1.VirtualMachineFailure, corev1.ConditionTrue},
		{"Synchronized", corev1.ConditionFalse},
		{"PodScheduled", corev1.ConditionFalse},
	} {
		for _, condition := range vm.Status.Conditions {
			if condition.Type == bad.condition && condition.Status == bad.status {
				return condition.Reason, condition.Message
			}
		}
	}
	if failure := vm.Status.StartFailure; failure != nil {
		return "StartFailure", "failed starts in a row: " + strconv.Itoa(failure.ConsecutiveFailCount)
	}
	return "", ""
}

func warningsAbout(vm *kubevirtv1.VirtualMachine, events []corev1.Event) []Event {
	claims := claimsOf(vm)
	var found []Event
	for i := range events {
		event := &events[i]
		about, at := event.InvolvedObject, lastSeen(event)
		// Events outlive their objects, so an older one is about an earlier VM of this name.
		if concerns(about, vm.Name, claims) && !at.Before(vm.CreationTimestamp.Time) {
			found = append(found, Event{Kind: about.Kind, Name: about.Name, Reason: event.Reason, Message: event.Message, At: at})
		}
	}
	slices.SortStableFunc(found, func(a, b Event) int { return b.At.Compare(a.At) })
	return found[:min(len(found), maxEvents)]
}

func concerns(about corev1.ObjectReference, vm string, claims []string) bool {
	switch about.Kind {
	case "VirtualMachine", "VirtualMachineInstance":
		return about.Name == vm
	case "PersistentVolumeClaim", "DataVolume":
		return slices.Contains(claims, about.Name)
	case "Pod":
		// Kubernetes makes a name from at most 58 characters of the prefix and 5 random ones.
		prefix := "virt-launcher-" + vm + "-"
		random, ok := strings.CutPrefix(about.Name, prefix[:min(len(prefix), 58)])
		return ok && len(random) == 5
	}
	return false
}

func lastSeen(event *corev1.Event) time.Time {
	if event.Series != nil {
		return event.Series.LastObservedTime.Time
	}
	return cmp.Or(event.LastTimestamp.Time, event.EventTime.Time, event.CreationTimestamp.Time)
}
