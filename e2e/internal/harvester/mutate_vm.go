package harvester

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	quantity "k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	kubevirtv1 "kubevirt.io/api/core/v1"
)

// settings are those of Harvester's that the stand-in acts on.
type settings struct {
	// overcommit is in percent.
	overcommit    struct{ CPU, Memory, Storage int64 }
	overheadRatio float64
	gracePeriod   int64
}

func parseSettings(all []*setting) (settings, error) {
	value := func(name string) string {
		if s := find(all, "", name); s != nil {
			return cmp.Or(s.Value, s.Default)
		}
		return ""
	}
	var s settings
	var errs [2]error
	s.overheadRatio, errs[0] = strconv.ParseFloat(value("additional-guest-memory-overhead-ratio"), 64)
	s.gracePeriod, errs[1] = strconv.ParseInt(value("default-vm-termination-grace-period-seconds"), 10, 64)
	return s, errors.Join(errs[0], errs[1], json.Unmarshal([]byte(value("overcommit-config")), &s.overcommit))
}

func (a *admission) mutateVM(ctx context.Context, vm, old *kubevirtv1.VirtualMachine) ([]jsonPatch, error) {
	if vm.Spec.Template == nil {
		return nil, nil // KubeVirt refuses it
	}
	all, err := a.api.settings.list(ctx, "")
	if err != nil {
		return nil, err
	}
	s, err := parseSettings(all)
	if err != nil {
		return nil, err
	}
	spec := &vm.Spec.Template.Spec
	if err := errors.Join(overcommit(vm, s), a.requireClusterNetworks(ctx, vm)); err != nil {
		return nil, err
	}
	if spec.TerminationGracePeriodSeconds == nil {
		spec.TerminationGracePeriodSeconds = &s.gracePeriod
	}
	fillHardware(spec, old)

	patch := []jsonPatch{{"add", "/spec/template/spec", spec}}
	if saved := vm.Annotations[runStrategyKey]; old != nil && saved != "" &&
		runStrategy(old) == kubevirtv1.RunStrategyHalted && runStrategy(vm) != kubevirtv1.RunStrategyHalted && vm.Spec.Running == nil {
		patch = append(patch, jsonPatch{"add", "/spec/runStrategy", saved})
	}
	return patch, nil
}

// overcommit overwrites the requests and the guest's memory, from the limits.
func overcommit(vm *kubevirtv1.VirtualMachine, s settings) error {
	domain := &vm.Spec.Template.Spec.Domain
	limits := domain.Resources.Limits
	if domain.Resources.Requests == nil {
		domain.Resources.Requests = corev1.ResourceList{}
	}
	if domain.CPU != nil && domain.CPU.DedicatedCPUPlacement {
		s.overcommit.CPU, s.overcommit.Memory = 100, 100
	}
	if cpu := limits.Cpu(); !cpu.IsZero() {
		domain.Resources.Requests[corev1.ResourceCPU] = *quantity.NewMilliQuantity(cpu.MilliValue()*100/max(s.overcommit.CPU, 100), quantity.DecimalSI)
	}
	limit := limits.Memory().Value()
	if limit == 0 {
		return nil
	}
	domain.Resources.Requests[corev1.ResourceMemory] = bytesOf(limit * 100 / max(s.overcommit.Memory, 100) / mib * mib)

	var reserved int64
	if text := vm.Annotations[reservedMemoryKey]; text != "" {
		parsed, err := quantity.ParseQuantity(text)
		if reserved = parsed.Value(); err != nil || reserved >= limit {
			return untyped("reservedMemory %s must be a quantity less than limits.memory %s", text, limits.Memory())
		}
	} else if s.overheadRatio == 0 {
		reserved = 100 * mib
	}
	if limit-reserved < 10*mib {
		return untyped("guest memory is under the minimum requirement (10 Mi)")
	}
	domain.Memory = cmp.Or(domain.Memory, &kubevirtv1.Memory{})
	domain.Memory.Guest = new(bytesOf(limit - reserved))
	return nil
}

func bytesOf(count int64) quantity.Quantity { return *quantity.NewQuantity(count, quantity.BinarySI) }

// fillHardware fills in what the sender left open. What a VM was given once, it keeps.
func fillHardware(spec *kubevirtv1.VirtualMachineInstanceSpec, old *kubevirtv1.VirtualMachine) {
	var before kubevirtv1.DomainSpec
	if old != nil && old.Spec.Template != nil {
		before = old.Spec.Template.Spec.Domain
	}
	domain := &spec.Domain
	spec.Architecture = cmp.Or(spec.Architecture, "amd64")
	domain.Machine = cmp.Or(domain.Machine, &kubevirtv1.Machine{Type: "q35"})
	domain.CPU = cmp.Or(domain.CPU, &kubevirtv1.CPU{})
	domain.CPU.Cores, domain.CPU.Sockets, domain.CPU.Threads = max(domain.CPU.Cores, 1), max(domain.CPU.Sockets, 1), max(domain.CPU.Threads, 1)
	domain.CPU.MaxSockets = 1

	earlier := cmp.Or(before.Firmware, &kubevirtv1.Firmware{})
	domain.Firmware = cmp.Or(domain.Firmware, &kubevirtv1.Firmware{})
	domain.Firmware.UUID = cmp.Or(domain.Firmware.UUID, earlier.UUID, types.UID(uuid.NewString()))
	domain.Firmware.Serial = cmp.Or(domain.Firmware.Serial, earlier.Serial, uuid.NewString())
	for i := range domain.Devices.Interfaces {
		nic := &domain.Devices.Interfaces[i]
		for _, was := range before.Devices.Interfaces {
			if was.Name == nic.Name {
				nic.MacAddress = cmp.Or(nic.MacAddress, was.MacAddress)
			}
		}
		nic.MacAddress = cmp.Or(nic.MacAddress, randomMAC())
	}
}

// randomMAC is unicast and locally administered.
func randomMAC() string {
	mac := make(net.HardwareAddr, 6)
	_, _ = rand.Read(mac) // it never fails
	mac[0] = mac[0]&0xfc | 0x02
	return mac.String()
}

// requireClusterNetworks replaces the sender's node affinity for networks with the one that the VM's need.
func (a *admission) requireClusterNetworks(ctx context.Context, vm *kubevirtv1.VirtualMachine) error {
	spec := &vm.Spec.Template.Spec
	var needed []corev1.NodeSelectorRequirement
	for _, attached := range spec.Networks {
		if attached.Multus == nil {
			continue
		}
		nad, err := a.lookUpNetwork(ctx, attached.Multus.NetworkName, vm.Namespace)
		if err != nil {
			return err
		}
		if name := nad.Labels[clusterNetworkKey]; name != "" {
			needed = append(needed, corev1.NodeSelectorRequirement{Key: networkPrefix + name, Operator: corev1.NodeSelectorOpIn, Values: []string{"true"}})
		}
	}
	if len(needed) == 0 {
		return nil
	}
	spec.Affinity = cmp.Or(spec.Affinity, &corev1.Affinity{})
	spec.Affinity.NodeAffinity = cmp.Or(spec.Affinity.NodeAffinity, &corev1.NodeAffinity{})
	selector := cmp.Or(spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution, &corev1.NodeSelector{})
	spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = selector
	if len(selector.NodeSelectorTerms) == 0 {
		selector.NodeSelectorTerms = make([]corev1.NodeSelectorTerm, 1)
	}
	for i := range selector.NodeSelectorTerms {
		term := &selector.NodeSelectorTerms[i]
		term.MatchExpressions = append(slices.DeleteFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool {
			return strings.HasPrefix(r.Key, networkPrefix)
		}), needed...)
	}
	return nil
}

// lookUpNetwork finds NAMESPACE/NAME, or a bare name in the assumed namespace.
func (a *admission) lookUpNetwork(ctx context.Context, reference, assumed string) (*network, error) {
	if strings.Count(reference, "/") > 1 {
		return nil, untyped("invalid network name %s", reference)
	}
	namespace, name := splitReference(reference, assumed)
	nad, err := a.api.networks.get(ctx, namespace, name)
	if err != nil {
		return nil, untyped("%v", err)
	}
	return nad, nil
}

func splitReference(reference, assumed string) (namespace, name string) {
	if namespace, name, ok := strings.Cut(reference, "/"); ok {
		return namespace, name
	}
	return assumed, reference
}
