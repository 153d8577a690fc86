package talos

import (
	"net"
	"net/http/httptest"
	"net/netip"
	"reflect"
	"testing"
	"time"

	"github.com/cosi-project/runtime/pkg/resource"
	machineapi "github.com/siderolabs/talos/pkg/machinery/api/machine"
	"github.com/siderolabs/talos/pkg/machinery/resources/block"
	configres "github.com/siderolabs/talos/pkg/machinery/resources/config"
	"github.com/siderolabs/talos/pkg/machinery/resources/network"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"
	timeres "github.com/siderolabs/talos/pkg/machinery/resources/time"
	"github.com/siderolabs/talos/pkg/machinery/resources/v1alpha1"

	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

// observe starts Observe, and returns a function that waits for a published state.
func observe(t *testing.T, c *Cluster) func(what string, want func(snapshot.Talos) bool) snapshot.Talos {
	c.timing.retry = 5 * time.Millisecond
	published, done := make(chan snapshot.Talos, 1000), make(chan struct{})
	go func() {
		defer close(done)
		var last snapshot.Talos
		c.Observe(t.Context(), target(), func(node snapshot.Talos) {
			published <- node
			if node.Since.Equal(last.Since) != (node.Access == last.Access) && last.Address.IsValid() {
				t.Errorf("Since did not follow Access from %+v to %+v", last, node)
			}
			if node.ObservedAt = (time.Time{}); reflect.DeepEqual(node, last) {
				t.Errorf("published twice: %+v", node)
			}
			last = node
		})
	}()
	t.Cleanup(func() { <-done })
	var node snapshot.Talos
	return func(what string, want func(snapshot.Talos) bool) snapshot.Talos {
		t.Helper()
		for deadline := time.After(20 * time.Second); !want(node); {
			select {
			case node = <-published:
			case <-deadline:
				t.Fatalf("never saw %s; last saw %+v", what, node)
			}
		}
		return node
	}
}

func access(want snapshot.TalosAccess) func(snapshot.Talos) bool {
	return func(node snapshot.Talos) bool { return node.Access == want }
}

func service(id, state, event string) *machineapi.ServiceInfo {
	return &machineapi.ServiceInfo{Id: id, State: state, Events: &machineapi.ServiceEvents{Events: []*machineapi.ServiceEvent{{Msg: "older"}, {Msg: event}}}}
}

// furnish gives the node what one booted from the guide's image has.
func (n *fakeNode) furnish() {
	address := network.NewAddressStatus(network.NamespaceName, "enp1s0/192.0.2.10/24")
	*address.TypedSpec() = network.AddressStatusSpec{Address: netip.MustParsePrefix("192.0.2.10/24"), LinkName: "enp1s0"}
	podLink := network.NewLinkStatus(network.NamespaceName, "lxc0")
	podLink.TypedSpec().Kind = "veth"
	version, system := runtime.NewVersion(), block.NewSystemDisk(block.NamespaceName, block.SystemDiskID)
	version.TypedSpec().Version, system.TypedSpec().DevPath = "v1.12.1", "/dev/vda"
	iscsi, schematic := runtime.NewExtensionStatus(runtime.NamespaceName, "0"), runtime.NewExtensionStatus(runtime.NamespaceName, "1")
	iscsi.TypedSpec().Metadata.Name = "iscsi-tools"
	schematic.TypedSpec().Metadata.Name, schematic.TypedSpec().Metadata.Version = "schematic", "abc"
	for _, r := range []resource.Resource{address, podLink, version, system, iscsi, schematic} {
		n.set(r)
	}
}

func TestObserveFollowsABoot(t *testing.T) {
	c := open(t, singleNodeSpec())
	c.timing.unsettled, c.timing.settled = 10*time.Millisecond, time.Hour
	n := newNode(t, c)
	n.furnish()
	await := observe(t, c)
	await("a closed port", access(snapshot.TalosRefused))

	n.serveMaintenance()
	got := await("maintenance", access(snapshot.TalosMaintenance))
	equal(t, "the first state in maintenance", got, snapshot.Talos{
		Address: target().Address, ObservedAt: got.ObservedAt, Since: got.ObservedAt,
		Access: snapshot.TalosMaintenance, Identity: snapshot.IdentityMatches, UUID: vmUUID, MACs: []string{vmMAC},
		System: snapshot.System{Stage: "maintenance", Links: []snapshot.Link{
			{Name: "enp1s0", MAC: vmMAC, Up: true, MTU: 1500, Addresses: []netip.Prefix{netip.MustParsePrefix("192.0.2.10/24")}},
		}},
		Version: "v1.12.1", Extensions: []string{"iscsi-tools"}, Schematic: "abc", SystemDisk: "/dev/vda",
	})

	n.server.GracefulStop() // returns only once the observer has let go of its watches
	await("the gap", access(snapshot.TalosRefused))
	n.set(configres.NewMachineConfig(load(t, must(c.MachineConfig(t.Context(), nodeConfig(c, c.spec.Nodes()[0])))(t))))
	n.locked(func() { n.services = []*machineapi.ServiceInfo{service("etcd", "Preparing", "Running pre state")} })
	n.serveAs(c)
	got = await("our CA", access(snapshot.TalosOurs))
	equal(t, "error", got.Error, "")
	equal(t, "mirrors", got.Mirrors, []string{"https://192.0.2.1:5000"})
	equal(t, "pod images", got.PodImages, []string{"example.com/agent"})
	equal(t, "services", got.Services, map[string]snapshot.Service{"etcd": {State: "Preparing", LastEvent: "Running pre state"}})
	equal(t, "etcd", got.Etcd, snapshot.Etcd{DataKnown: true})

	moved := nodeConfig(c, c.spec.Nodes()[0])
	moved.Mirror = Mirror{}
	n.set(configres.NewMachineConfig(load(t, must(c.MachineConfig(t.Context(), moved))(t))))
	await("no mirror", func(node snapshot.Talos) bool { return node.Mirrors != nil && len(node.Mirrors) == 0 })
	synced := timeres.NewStatus()
	synced.TypedSpec().Synced = true
	n.set(synced)
	await("time", func(node snapshot.Talos) bool { return node.TimeSynced })
	n.locked(func() {
		n.services = []*machineapi.ServiceInfo{service("etcd", "Running", ""), service("kubelet", "Running", "")}
		n.members = []*machineapi.EtcdMember{{Id: 7, Hostname: "demo-cp-0"}}
	})
	got = await("etcd", func(node snapshot.Talos) bool { return node.Running("etcd") && node.Etcd.HasData })
	equal(t, "members", got.Etcd.Members, []snapshot.EtcdMember{{ID: 7, Hostname: "demo-cp-0"}})

	// Polling has settled, so only the watched change can reveal this.
	n.locked(func() {
		n.services = []*machineapi.ServiceInfo{service("etcd", "Failed", ""), service("kubelet", "Running", "")}
	})
	n.set(v1alpha1.NewService("etcd"))
	await("the failure", func(node snapshot.Talos) bool { return node.Services["etcd"].State == "Failed" })
}

func TestObserveFollowsAVolume(t *testing.T) {
	c := open(t, singleNodeSpec())
	n := newNode(t, c)
	n.furnish()
	disk, volume := block.NewDisk(block.NamespaceName, "vdb"), block.NewVolumeStatus(block.NamespaceName, "u-longhorn")
	*disk.TypedSpec() = block.DiskSpec{DevPath: "/dev/vdb", Serial: "data0"}
	*volume.TypedSpec() = block.VolumeStatusSpec{Phase: block.VolumePhaseReady, Location: "/dev/vdb1", ParentLocation: "/dev/vdb"}
	mount := block.NewMountStatus(block.NamespaceName, "u-longhorn")
	mount.TypedSpec().Target = "/var/mnt/longhorn"
	for _, r := range []resource.Resource{disk, volume, mount, block.NewVolumeStatus(block.NamespaceName, "/var/log")} {
		n.set(r)
	}
	n.serveAs(c)
	await := observe(t, c)
	equal(t, "volumes", await("our CA", access(snapshot.TalosOurs)).Volumes, []snapshot.Volume{
		{ID: "u-longhorn", Phase: "ready", Device: "/dev/vdb1", DiskSerial: "data0", MountPath: "/var/mnt/longhorn"},
	})
	if err := n.state.Destroy(t.Context(), mount.Metadata()); err != nil {
		t.Fatal(err)
	}
	await("the unmount", func(node snapshot.Talos) bool { return node.Volumes[0].MountPath == "" })
}

func TestObserveNoticesSilenceAndRecovery(t *testing.T) {
	c := open(t, haSpec())
	c.timing.heartbeat, c.timing.heartbeatTimeout, c.timing.poll = 10*time.Millisecond, 300*time.Millisecond, 300*time.Millisecond
	n := newNode(t, c)
	n.serveAs(c)
	await := observe(t, c)
	await("our CA", access(snapshot.TalosOurs))
	n.frozen.Store(true)
	equal(t, "what is known of a silent node", await("silence", access(snapshot.TalosSilent)).System, snapshot.System{})
	n.frozen.Store(false)
	await("recovery", access(snapshot.TalosOurs))
}

func TestObserveKeepsAnotherMachinesStateOut(t *testing.T) {
	c := open(t, haSpec())
	n := newNode(t, c)
	n.identity(otherUUID, vmMAC)
	n.members = []*machineapi.EtcdMember{{Id: 7}}
	n.serveAs(c)
	got := observe(t, c)("our CA", access(snapshot.TalosOurs))
	equal(t, "identity", got.Identity, snapshot.IdentityMismatch)
	equal(t, "UUID", got.UUID, otherUUID)
	equal(t, "etcd", got.Etcd, snapshot.Etcd{})
	equal(t, "system", got.System, snapshot.System{})
}

func TestObserveDoesWithoutAWithheldKind(t *testing.T) {
	c := open(t, haSpec())
	n := newNode(t, c)
	n.withheld = configres.MachineConfigType
	n.serveAs(c)
	got := observe(t, c)("our CA", access(snapshot.TalosOurs))
	equal(t, "error", got.Error, "cannot read its "+configres.MachineConfigType)
	equal(t, "mirrors are unknown", got.Mirrors == nil, true)
}

func TestObserveTellsWhatElseIsAtTheAddress(t *testing.T) {
	at := func(c *Cluster, l net.Listener) { c.port = netip.MustParseAddrPort(l.Addr().String()).Port() }
	for name, test := range map[string]struct {
		start func(*testing.T, *Cluster)
		want  snapshot.TalosAccess
	}{
		"another cluster": {func(t *testing.T, c *Cluster) { newNode(t, c).serveAs(stranger(t)) }, snapshot.TalosForeign},
		"a web server": {func(t *testing.T, c *Cluster) {
			server := httptest.NewServer(nil)
			t.Cleanup(server.Close)
			at(c, server.Listener)
		}, snapshot.TalosForeign},
		"a port that never answers": {func(t *testing.T, c *Cluster) {
			listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
			t.Cleanup(func() { listener.Close() })
			at(c, listener)
			c.timing.handshake = 50 * time.Millisecond
		}, snapshot.TalosSilent},
	} {
		t.Run(name, func(t *testing.T) {
			c := open(t, haSpec())
			test.start(t, c)
			equal(t, "access", observe(t, c)("a reason", func(node snapshot.Talos) bool { return node.Error != "" }).Access, test.want)
		})
	}
}
