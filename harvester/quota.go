package harvester

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

// charge is what a machine counts against one entry of a quota.
type charge struct {
	entry    corev1.ResourceName
	resource Resource
	of       func(Machine) int64
}

func charges(s *survey) []charge {
	sizes, err := readSizing(s.settings)
	all := []charge{
		{corev1.ResourceLimitsCPU, ResourceCPU, func(m Machine) int64 { return sizes.limits(m).cpu }},
		{corev1.ResourceLimitsMemory, ResourceMemory, func(m Machine) int64 { return sizes.limits(m).memory }},
		{corev1.ResourceRequestsStorage, ResourceDisk, Machine.diskBytes},
	}
	if err != nil {
		return all
	}
	cpu := func(m Machine) int64 { return sizes.requests(m).cpu }
	memory := func(m Machine) int64 { return sizes.requests(m).memory }
	return append(all,
		charge{corev1.ResourceRequestsCPU, ResourceCPU, cpu}, charge{corev1.ResourceCPU, ResourceCPU, cpu},
		charge{corev1.ResourceRequestsMemory, ResourceMemory, memory}, charge{corev1.ResourceMemory, ResourceMemory, memory},
	)
}

func (m Machine) diskBytes() (total int64) {
	for _, disk := range m.disks("") {
		total += int64(disk.SizeGiB) * gib
	}
	return total
}

// checkQuotas does what Harvester does only after it has accepted a VM, when it stops it for good.
func (p *Preflight) checkQuotas(s *survey, machines []Machine) {
	if !p.optional("quota", s.quotas.err) {
		return
	}
	for i := range s.quotas.items {
		quota := &s.quotas.items[i]
		if len(quota.Spec.Scopes) > 0 || quota.Spec.ScopeSelector != nil {
			p.NotChecked = append(p.NotChecked, NotChecked{Check: "quota " + quota.Name, Reason: "it covers only some pods or claims"})
			continue
		}
		for _, c := range charges(s) {
			if short := c.against(quota, machines, s.leaving); len(short.Machines) > 0 {
				p.Shortfalls = append(p.Shortfalls, short)
			}
		}
	}
}

func (c charge) against(quota *corev1.ResourceQuota, machines []Machine, leaving VM) Shortfall {
	hard, limited := quota.Spec.Hard[c.entry]
	if !limited {
		return Shortfall{}
	}
	left := hard.DeepCopy()
	left.Sub(quota.Status.Used[c.entry])
	short := Shortfall{Resource: c.resource, Quota: quota.Name, Available: max(left.Value(), 0)}
	if c.resource == ResourceCPU {
		short.Available = max(left.MilliValue(), 0)
	}
	if leaving.Running {
		short.Available += c.of(leaving.RunningSize.machine())
	}
	for _, m := range machines {
		if short.Needed += c.of(m); short.Needed > short.Available {
			short.Machines = append(short.Machines, m.Name)
		}
	}
	short.Message = fmt.Sprintf("quota %s has %s of %s left, and the new VMs need %s",
		quota.Name, c.resource.format(short.Available), c.entry, c.resource.format(short.Needed))
	if c.resource == ResourceMemory {
		short.Message += ", counting each VM's overhead"
	}
	return short
}
