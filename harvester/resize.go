package harvester

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	kubevirtv1 "kubevirt.io/api/core/v1"
)

// Resize gives the VM's definition the machine's CPU and memory, and grows its disks. The VM, which must
// be ours and have that UID, runs on undisturbed until Restart. Resize changes nothing when the VM could
// not be restarted afterwards, for lack of room or of the right. It can be repeated.
func (c *Client) Resize(ctx context.Context, m Machine, vmUID string) error {
	if err := c.resize(ctx, m, vmUID); err != nil {
		return fmt.Errorf("resize VM %s: %w", m.Name, err)
	}
	return nil
}

func (c *Client) resize(ctx context.Context, m Machine, vmUID string) error {
	if err := c.target.validate(m); err != nil {
		return err
	}
	now, err := c.readVM(ctx, m.Name, vmUID)
	if err != nil {
		return err
	}
	growth, err := now.growth(m)
	if err != nil || now.Size == m.size() && growth.diskBytes() == 0 {
		return err
	}
	if err := c.checkRestart(ctx, now.VM, growth); err != nil {
		return err
	}
	patch, err := now.resizePatch(m, growth.diskBytes() > 0)
	if err != nil {
		return err
	}
	err = c.call(ctx, "patch", kindVM, func(ctx context.Context) error {
		_, err := c.vms.Patch(ctx, m.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	})
	return explainResize(err)
}

// explainResize lets those refusals be tried again that an administrator can lift.
func explainResize(err error) error {
	switch {
	case !isRefusal(err):
		return err
	case strings.Contains(err.Error(), "stop the VM before resizing"), strings.Contains(err.Error(), "not online expandable"):
		return errors.New("this Harvester cannot grow a disk that is in use: drain the node, stop the VM in Harvester, " +
			"and start it again once its disks have grown (" + err.Error() + ")")
	case strings.Contains(err.Error(), "resource quota"):
		return errors.New("the namespace's quota has no room: raise it, or ask for less (" + err.Error() + ")")
	}
	return err
}

// Restart shuts the VM down in good order and starts it with the size that it is defined with. It does
// not wait. It does nothing if the instance has that size or is on its way out, so it can be repeated.
func (c *Client) Restart(ctx context.Context, name, vmUID string) error {
	if err := c.restart(ctx, name, vmUID); err != nil {
		return fmt.Errorf("restart VM %s: %w", name, err)
	}
	return nil
}

func (c *Client) restart(ctx context.Context, name, vmUID string) error {
	now, err := c.readVM(ctx, name, vmUID)
	switch {
	case err != nil:
		return err
	case len(now.object.Status.StateChangeRequests) > 0:
		return nil
	case now.instance == nil && now.object.Status.PrintableStatus == kubevirtv1.VirtualMachineStatusStopped:
		return errors.New("it is stopped: start it in Harvester")
	case now.instance == nil, now.instance.DeletionTimestamp != nil,
		sizeOf(&now.instance.Spec.Domain) == now.Size && !outgrown(now.object, now.instance):
		return nil
	}
	for _, disk := range now.Disks {
		if disk.ActualBytes < disk.DefinedBytes {
			return fmt.Errorf("disk %s has yet to grow from %s to %s", disk.Claim,
				ResourceDisk.format(disk.ActualBytes), ResourceDisk.format(disk.DefinedBytes))
		}
	}
	return c.call(ctx, "restart", kindVM, func(ctx context.Context) error {
		return c.vms.Restart(ctx, name, &kubevirtv1.RestartOptions{})
	})
}

// liveVM is a VM of ours as just read.
type liveVM struct {
	VM
	object *kubevirtv1.VirtualMachine
	// instance is nil when there is none.
	instance *kubevirtv1.VirtualMachineInstance
}

func (c *Client) readVM(ctx context.Context, name, uid string) (liveVM, error) {
	t := c.target
	vms, err := list[kubevirtv1.VirtualMachine](ctx, c, t.named(kindVM, name))
	switch {
	case err != nil:
		return liveVM{}, err
	case len(vms) == 0 || vms[0].DeletionTimestamp != nil:
		return liveVM{}, errors.New("it is gone, or being deleted")
	case !t.ownsVM(&vms[0]) || string(vms[0].UID) != uid:
		return liveVM{}, permanentf("the VM of that name, with UID %s, is not this cluster's VM %q", vms[0].UID, uid)
	}
	instances, instancesErr := list[kubevirtv1.VirtualMachineInstance](ctx, c, t.named(kindVMI, name))
	claims, claimsErr := list[corev1.PersistentVolumeClaim](ctx, c, t.inNamespace(kindClaim))
	now := liveVM{VM: t.describeVMs(vms, instances, claims, nil)[name], object: &vms[0]}
	if len(instances) > 0 && isInstanceOf(&instances[0], now.object) {
		now.instance = &instances[0]
	}
	return now, cmp.Or(instancesErr, claimsErr)
}

// growth is the machine with, for each disk's size, what is yet to be asked for on top of what it has.
func (v liveVM) growth(m Machine) (Machine, error) {
	disks := m.disks("")
	for i, wanted := range disks {
		has := v.disk(wanted.Serial)
		if has.DefinedBytes == 0 {
			return m, permanentf("it has no disk %s, and none can be added: replace the node", wanted.Serial)
		}
		disks[i].SizeGiB = int((max(wanted.bytes()-max(has.DefinedBytes, has.RequestedBytes), 0) + gib - 1) / gib)
	}
	m.RootGiB, m.Disks = disks[0].SizeGiB, disks[1:]
	return m, nil
}

// checkRestart finds what would leave the VM down. What the credentials may not read goes unchecked.
func (c *Client) checkRestart(ctx context.Context, vm VM, growth Machine) error {
	t := c.target
	allowed, err := c.allowed(ctx, "update", query{kind: kindRestart, namespace: t.Namespace, subresource: "restart"})
	if err == nil && !allowed {
		return fmt.Errorf("the credentials may not update virtualmachines/restart of %s in namespace %s: "+
			"grant that, as the role in docs/security.md does", kindRestart.group(), t.Namespace)
	}
	s := c.survey(ctx)
	s.leaving = vm
	p := Preflight{Network: t.describeNetwork(s.networks.items)}
	if root := findClaim(s.claims.items, vm.disk(rootSerial).Claim); root.Spec.StorageClassName != nil {
		p.Image.StorageClass = *root.Spec.StorageClassName
	}
	p.checkDisks(s, []Machine{growth})
	p.checkHosts(s, []Machine{growth})
	p.checkQuotas(s, []Machine{growth})
	if i := slices.IndexFunc(p.Shortfalls, func(s Shortfall) bool { return !s.Degraded }); i >= 0 {
		return fmt.Errorf("there is no room for the new size (%s): free some on Harvester, or ask for less", p.Shortfalls[i].Message)
	}
	return nil
}

// members is part of an object. In a merge patch, nil deletes.
type members map[string]any

// resizePatch applies only to the version that was read.
func (v liveVM) resizePatch(m Machine, growDisks bool) ([]byte, error) {
	metadata, template := members{"resourceVersion": v.object.ResourceVersion}, members{}
	if v.Size != m.size() {
		wanted := domain(m)
		// Harvester derives the requests and the guest's memory anew, as it did when the VM was made.
		template["spec"] = members{"domain": members{
			"cpu": wanted.CPU, "memory": nil, "resources": members{"limits": wanted.Resources.Limits, "requests": nil},
		}}
	}
	if growDisks {
		claims, sizes, err := v.grownTemplates(m)
		if err != nil {
			return nil, err
		}
		metadata["annotations"] = members{annotationClaimTemplates: claims}
		template["metadata"] = members{"annotations": members{annotationDisks: sizes}}
	}
	return json.Marshal(members{"metadata": metadata, "spec": members{"template": template}})
}

// grownTemplates keeps whatever else Harvester or its users have put in the claim templates.
func (v liveVM) grownTemplates(m Machine) (annotation, sizes string, err error) {
	var templates []members
	if err := json.Unmarshal([]byte(v.object.Annotations[annotationClaimTemplates]), &templates); err != nil {
		return "", "", err
	}
	var noted []string
	for _, wanted := range m.disks("") {
		has := v.disk(wanted.Serial)
		size := resource.NewQuantity(max(wanted.bytes(), has.DefinedBytes), resource.BinarySI).String()
		noted = append(noted, wanted.Serial+"="+size)
		for _, template := range templates {
			if name, _, _ := unstructured.NestedString(template, "metadata", "name"); name == has.Claim {
				err = errors.Join(err, unstructured.SetNestedField(template, size, "spec", "resources", "requests", "storage"))
			}
		}
	}
	data, marshalErr := json.Marshal(templates)
	return string(data), strings.Join(noted, ","), errors.Join(err, marshalErr)
}
