package harvester

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	kubevirtv1 "kubevirt.io/api/core/v1"
)

// validateVM is Harvester's validator. Like upstream's, it does not look at the image, the class, host
// capacity, or quotas on CPU and memory.
func (a *admission) validateVM(ctx context.Context, vm, old *kubevirtv1.VirtualMachine) error {
	if vm.Spec.Template == nil {
		return nil // KubeVirt refuses it
	}
	templates, err := claimTemplates(vm)
	if err != nil {
		return invalid("the volumeClaimTemplates annotaion is invalid: %v", err) // upstream's spelling
	}
	others, err := a.api.vms.list(ctx, "")
	if err != nil {
		return err
	}
	others = slices.DeleteFunc(others, func(other *kubevirtv1.VirtualMachine) bool {
		return other.Namespace == vm.Namespace && other.Name == vm.Name || other.Spec.Template == nil
	})
	return cmp.Or(validateSettings(vm), validateClaimUse(vm, others), validateTemplateChanges(templates, old),
		a.validateMACs(ctx, vm, others), a.validateStorageQuota(ctx, vm, old, templates))
}

func claimTemplates(vm *kubevirtv1.VirtualMachine) ([]corev1.PersistentVolumeClaim, error) {
	text := vm.Annotations[claimTemplatesKey]
	if text == "" {
		return nil, nil
	}
	var templates []corev1.PersistentVolumeClaim
	if err := json.Unmarshal([]byte(text), &templates); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(templates, func(t corev1.PersistentVolumeClaim) bool { return t.Name == "" }) {
		return nil, errors.New("PVC name is required")
	}
	return templates, nil
}

func claimNames(volumes []kubevirtv1.Volume) []string {
	var names []string
	for _, volume := range volumes {
		if volume.PersistentVolumeClaim != nil {
			names = append(names, volume.PersistentVolumeClaim.ClaimName)
		}
	}
	return names
}

func requested(claim *corev1.PersistentVolumeClaim) int64 {
	return claim.Spec.Resources.Requests.Storage().Value()
}

func className(claim *corev1.PersistentVolumeClaim) string {
	return *cmp.Or(claim.Spec.StorageClassName, new(""))
}

func validateSettings(vm *kubevirtv1.VirtualMachine) error {
	spec := &vm.Spec.Template.Spec
	strategy, hasStrategy := vm.Labels[maintainModeKey]
	switch {
	case spec.Domain.Resources.Limits.Memory().IsZero() && (spec.Domain.Memory == nil || spec.Domain.Memory.Guest == nil):
		return invalid("either memory.guest or resources.limits.memory must be set")
	case spec.TerminationGracePeriodSeconds != nil && *spec.TerminationGracePeriodSeconds < 0:
		return invalid("Termination grace period can't be negative")
	case hasStrategy && !slices.Contains([]string{"Migrate", "ShutdownAndRestartAfterEnable", "ShutdownAndRestartAfterDisable", "Shutdown"}, strategy):
		return invalid("invalid maintenance mode strategy: %s", strategy)
	}
	return nil
}

func validateClaimUse(vm *kubevirtv1.VirtualMachine, others []*kubevirtv1.VirtualMachine) error {
	for _, name := range claimNames(vm.Spec.Template.Spec.Volumes) {
		for _, other := range others {
			if other.Namespace == vm.Namespace && slices.Contains(claimNames(other.Spec.Template.Spec.Volumes), name) {
				return invalid("the volume %s is already used by VM %s/%s", name, other.Namespace, other.Name)
			}
		}
	}
	return nil
}

func validateTemplateChanges(templates []corev1.PersistentVolumeClaim, old *kubevirtv1.VirtualMachine) error {
	if old == nil {
		return nil
	}
	earlier, _ := claimTemplates(old) // it was admitted
	for _, now := range templates {
		for _, was := range earlier {
			switch {
			case was.Name != now.Name:
			case requested(&now) < requested(&was):
				return invalid("%s PVC requests storage can't be less than previous value", now.Name)
			case className(&now) != className(&was):
				return untyped("storage class of PVC %s cannot be changed", now.Name)
			}
		}
	}
	return nil
}

func (a *admission) validateMACs(ctx context.Context, vm *kubevirtv1.VirtualMachine, others []*kubevirtv1.VirtualMachine) error {
	networks, err := a.api.networks.list(ctx, "")
	if err != nil {
		return err
	}
	type seat struct{ clusterNetwork, mac string }
	seats := func(vm *kubevirtv1.VirtualMachine) (taken []seat, err error) {
		spec := &vm.Spec.Template.Spec
		for _, nic := range spec.Domain.Devices.Interfaces {
			// Here upstream takes a bare name to be in default, where its mutator takes the VM's namespace.
			if reference := multusNetwork(spec, nic.Name); reference != "" {
				namespace, name := splitReference(reference, "default")
				if nad := find(networks, namespace, name); nad != nil {
					taken = append(taken, seat{nad.Labels[clusterNetworkKey], strings.ToLower(nic.MacAddress)})
				} else {
					err = untyped("network-attachment-definitions.k8s.cni.cncf.io %q not found", name)
				}
			}
		}
		return taken, err
	}
	wanted, err := seats(vm)
	for _, other := range others {
		taken, _ := seats(other) // its network may have gone since
		for _, s := range wanted {
			if s.mac != "" && slices.Contains(taken, s) {
				return untyped("duplicate mac address present for vm %s in cluster network %s", other.Name, s.clusterNetwork)
			}
		}
	}
	return err
}

// multusNetwork returns the network of the interface of that name, or "" when it is not Multus's.
func multusNetwork(spec *kubevirtv1.VirtualMachineInstanceSpec, nic string) string {
	for _, attached := range spec.Networks {
		if attached.Name == nic && attached.Multus != nil {
			return attached.Multus.NetworkName
		}
	}
	return ""
}

func (a *admission) validateStorageQuota(ctx context.Context, vm, old *kubevirtv1.VirtualMachine, templates []corev1.PersistentVolumeClaim) error {
	if old != nil && old.Annotations[claimTemplatesKey] == vm.Annotations[claimTemplatesKey] {
		return nil
	}
	quotas, quotasErr := a.api.quotas.list(ctx, vm.Namespace)
	claims, claimsErr := a.api.claims.list(ctx, vm.Namespace)
	sizes := map[string]int64{}
	for _, claim := range claims {
		sizes[claim.Name] = requested(claim)
	}
	for _, template := range templates {
		sizes[template.Name] = max(sizes[template.Name], requested(&template))
	}
	var total int64
	for _, size := range sizes {
		total += size
	}
	for _, quota := range quotas {
		if hard, ok := quota.Spec.Hard[corev1.ResourceRequestsStorage]; ok && total > hard.Value() {
			return untyped("storage insufficient resources due to resource quota")
		}
	}
	return errors.Join(quotasErr, claimsErr)
}
