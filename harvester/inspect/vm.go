package inspect

import (
	"cmp"
	"context"
	"encoding/json"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/furrow-dev/furrow/harvester"
)

// VM is a virtual machine, with its running instance if it has one.
type VM struct {
	Object
	// Pool says which provisioner made it to be a Kubernetes node. It is empty for any other VM.
	Pool string
	// Status is KubeVirt's: Starting, Running, Stopped, ErrorUnschedulable, ...
	Status string
	// Trouble is why it does not run, when Harvester says so. A Trouble of type Quota is final.
	Trouble Condition
	// Claims holds its disks' namespace/name. UnboundClaims maps those that wait for storage to their class.
	Claims        []string
	UnboundClaims map[string]string
	// Image is what it boots from, if that is known.
	Image harvester.Image

	Running      bool
	RunningSince time.Time
	Host         string
	GuestAgent   bool
	// Addresses leaves out link-local ones, and those of the guest's own interfaces.
	Addresses []netip.Addr
	// Network is its first VM network. DHCPFailed is true if Harvester's last probe there got no lease.
	Network    string
	DHCPFailed bool
	// Allocated is the address that Harvester's managed DHCP holds for it.
	Allocated string

	// Pinned says why it cannot migrate, and Risk why it may not. StaleHotplug says what an upgrade would
	// lose or trip over. Each is empty if there is no such thing.
	Pinned, Risk, StaleHotplug string
	MigrationFailed            bool
}

type vmObject struct {
	Object `json:"metadata"`
	Spec   struct {
		Template struct{ Spec machineSpec }
	}
	Status struct {
		PrintableStatus string
		Conditions      Conditions
		VolumeRequests  []struct{}
	}
}

type imageObject struct {
	Object `json:"metadata"`
	Spec   struct{ DisplayName, URL string }
}

type claimObject struct {
	Object `json:"metadata"`
	Spec   struct{ StorageClassName string }
	Status struct{ Phase string }
}

type networkObject struct {
	Object `json:"metadata"`
}

type leaseObject struct {
	Object `json:"metadata"`
	Status struct {
		NetworkConfigs []struct{ AllocatedIPAddress string }
	}
}

// surroundings is what VMs refer to, by namespace/name.
type surroundings struct {
	instances map[string]instanceOfVM
	images    map[string]imageObject
	claims    map[string]claimObject
	networks  map[string]networkObject
	leases    map[string]leaseObject
}

func index[T interface{ Key() string }](ctx context.Context, source Source, resource string) map[string]T {
	byKey := map[string]T{}
	for _, object := range List[T](ctx, source, Query{Resource: resource, Narrowable: true}) {
		byKey[object.Key()] = object
	}
	return byKey
}

func readVMs(ctx context.Context, source Source) []VM {
	var (
		s     surroundings
		reads sync.WaitGroup
	)
	reads.Go(func() { s.instances = index[instanceOfVM](ctx, source, "virtualmachineinstances.kubevirt.io") })
	reads.Go(func() { s.images = index[imageObject](ctx, source, "virtualmachineimages.harvesterhci.io") })
	reads.Go(func() { s.claims = index[claimObject](ctx, source, "persistentvolumeclaims") })
	reads.Go(func() {
		s.networks = index[networkObject](ctx, source, "network-attachment-definitions.k8s.cni.cncf.io")
	})
	reads.Go(func() {
		s.leases = index[leaseObject](ctx, source, "virtualmachinenetworkconfigs.network.harvesterhci.io")
	})
	objects := List[vmObject](ctx, source, Query{Resource: "virtualmachines.kubevirt.io", Narrowable: true})
	reads.Wait()

	vms := make([]VM, len(objects))
	for i, o := range objects {
		vms[i] = s.describe(o)
	}
	return vms
}

func (s surroundings) describe(o vmObject) VM {
	spec := o.Spec.Template.Spec
	vm := VM{
		Object: o.Object, Pool: poolOf(o.Labels), Status: o.Status.PrintableStatus, Trouble: o.trouble(),
		Image: s.bootImage(o), UnboundClaims: map[string]string{},
	}
	for _, volume := range spec.Volumes {
		if name := volume.claim(); name != "" {
			key := o.Namespace + "/" + name
			vm.Claims = append(vm.Claims, key)
			if claim := s.claims[key]; claim.Status.Phase == "Pending" {
				vm.UnboundClaims[key] = claim.Spec.StorageClassName
			}
		}
	}
	for _, network := range spec.Networks {
		if name := network.Multus.NetworkName; name != "" && vm.Network == "" {
			vm.Network = qualify(o.Namespace, name)
			vm.DHCPFailed = s.networks[vm.Network].dhcpFailed()
		}
	}
	for _, lease := range s.leases[o.Key()].Status.NetworkConfigs {
		vm.Allocated = cmp.Or(vm.Allocated, lease.AllocatedIPAddress)
	}
	if instance, ok := s.instances[o.Key()]; ok {
		instance.addTo(&vm, spec)
	}
	if len(o.Status.VolumeRequests) > 0 {
		vm.StaleHotplug = "it has a pending request to plug or unplug a volume"
	}
	return vm
}

func poolOf(labels map[string]string) string {
	switch {
	case labels["harvesterhci.io/machineSetName"] != "":
		return "Rancher node pool " + labels["harvesterhci.io/machineSetName"]
	case labels["harvesterhci.io/creator"] == "docker-machine-driver-harvester":
		return "a Rancher node pool"
	case labels["butler.butlerlabs.dev/managed-by"] == "butler-provider-harvester":
		return "a Butler MachineRequest"
	case labels["cluster.x-k8s.io/cluster-name"] != "":
		return "Cluster API cluster " + labels["cluster.x-k8s.io/cluster-name"]
	}
	return ""
}

// trouble looks at causes before symptoms: a missing claim also shows as an unschedulable pod.
func (o vmObject) trouble() Condition {
	if message, ok := o.Annotations["harvesterhci.io/insufficient-resource-quota"]; ok {
		return Condition{Type: "Quota", Status: "False", Reason: harvester.ReasonQuota, Message: message}
	}
	if failure := o.Status.Conditions.Get("Failure"); failure.Status == "True" {
		return failure
	}
	for _, name := range []string{"Synchronized", "PodScheduled", "Ready"} {
		if c := o.Status.Conditions.Get(name); c.Status == "False" {
			return c
		}
	}
	return Condition{}
}

// bootImage follows the first disk in boot order to its claim, or to the claim's template.
func (s surroundings) bootImage(o vmObject) harvester.Image {
	const annotationImage = "harvesterhci.io/imageId"
	claim := o.Spec.Template.Spec.bootClaim()
	id := s.claims[o.Namespace+"/"+claim].Annotations[annotationImage]
	var templates []claimObject
	if json.Unmarshal([]byte(o.Annotations["harvesterhci.io/volumeClaimTemplates"]), &templates) == nil {
		if i := slices.IndexFunc(templates, func(t claimObject) bool { return t.Name == claim }); i >= 0 {
			id = cmp.Or(id, templates[i].Annotations[annotationImage])
		}
	}
	object, found := s.images[qualify(o.Namespace, id)]
	if !found {
		return harvester.Image{Name: id}
	}
	image := harvester.Image{Known: true, Found: true, Name: object.Key(), DisplayName: object.Spec.DisplayName}
	// A signed URL is a credential.
	if source, err := url.Parse(object.Spec.URL); err == nil {
		image.URL = (&url.URL{Scheme: source.Scheme, Host: source.Host, Path: source.Path}).String()
	}
	image.JudgeFormat(object.Labels)
	return image
}

func (o networkObject) dhcpFailed() bool {
	var route struct {
		Connectivity string
		Outdated     bool
	}
	return json.Unmarshal([]byte(o.Annotations["network.harvesterhci.io/route"]), &route) == nil &&
		route.Connectivity == "DHCP failed" && !route.Outdated
}

func qualify(namespace, name string) string {
	if strings.Contains(name, "/") {
		return name
	}
	return namespace + "/" + name
}
