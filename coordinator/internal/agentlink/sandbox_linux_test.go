package agentlink

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/siderolabs/crypto/x509"
	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"

	"github.com/furrow-dev/furrow/coordinator/internal/agentpod"
	"github.com/furrow-dev/furrow/coordinator/internal/pki"
	"github.com/furrow-dev/furrow/protocol"
)

// agentVariable names the agent's binary, and is set only inside a sandbox.
const agentVariable = "FURROW_TEST_AGENT"

// TestRealAgent runs Link against the agent's binary, on a real kernel network. Each case runs this
// test binary again in user, network and mount namespaces of its own, with no way out.
func TestRealAgent(t *testing.T) {
	t.Parallel()
	inside := os.Getenv(agentVariable) != ""
	binary := ""
	if !inside {
		binary = buildAgent(t)
	}
	for name, run := range map[string]func(*testing.T, *vlan){
		"talos": testTalos, "network": testNetwork, "volumes": testVolumes, "servers": testServers,
		"arp": testARP, "gossip": testGossip, "mtu": testPathMTU,
		"strangers": testStrangers, "restart": testRestart, "renewal": testRenewal,
	} {
		t.Run(name, func(t *testing.T) {
			if inside {
				run(t, newVLAN(t))
				return
			}
			t.Parallel()
			command := sandboxed("-test.v", "-test.run=^TestRealAgent$/^"+name+"$")
			command.Env = append(os.Environ(), agentVariable+"="+binary)
			output, err := command.CombinedOutput()
			t.Logf("%s", output)
			check(t, err)
		})
	}
}

func sandboxed(args ...string) *exec.Cmd {
	command := exec.Command(os.Args[0], args...)
	command.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNET | unix.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		Pdeathsig:   syscall.SIGKILL,
		// Some kernels grant the namespaces but no rights in them. Changing a mount finds that out.
		Unshareflags: unix.CLONE_NEWNS,
	}
	return command
}

func buildAgent(t testing.TB) string {
	if err := sandboxed("-test.list=^$").Run(); err != nil {
		if os.Getenv("CI") != "" {
			t.Fatalf("user namespaces are needed: %v", err)
		}
		t.Skipf("user namespaces are needed: %v", err)
	}
	const source = "../../../agent"
	// Looking at the sources makes go test run this again when they change.
	check(t, filepath.WalkDir(source, func(path string, _ fs.DirEntry, err error) error {
		_, statErr := os.Stat(path)
		return errors.Join(err, statErr)
	}))
	binary := filepath.Join(t.TempDir(), "furrow-agent")
	build := exec.Command("make", "-C", source+"/..", "agent", "NODE_BIN="+filepath.Dir(binary), "NODE_ARCH="+runtime.GOARCH)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("build the agent: %v\n%s", err, output)
	}
	return binary
}

// vlan is a bridge with the network 192.0.2.0/24. The test itself is at .1.
type vlan struct {
	t         testing.TB
	bridge    netlink.Link
	authority pki.Authority
	talosCA   *x509.CertificateAuthority
}

func newVLAN(t testing.TB) *vlan {
	check(t, unix.Mount("tmpfs", "/var", "tmpfs", 0, ""))
	check(t, os.MkdirAll(protocol.VolumeDir, 0o755))
	check(t, os.WriteFile("/var/resolv.conf", []byte("nameserver 192.0.2.1\n"), 0o644))
	check(t, unix.Mount("/var/resolv.conf", "/etc/resolv.conf", "", unix.MS_BIND, ""))
	bridge := &netlink.Bridge{LinkAttrs: netlink.LinkAttrs{Name: "vlan", HardwareAddr: mac(1)}}
	check(t, netlink.LinkAdd(bridge))
	check(t, netlink.AddrAdd(bridge, address(t, "192.0.2.1/24")))
	check(t, netlink.LinkSetUp(bridge))
	return &vlan{t: t, bridge: bridge, authority: newAuthority(t), talosCA: newTalosCA(t)}
}

func mac(number int) []byte { return []byte{2, 0, 0, 0, 0, byte(number)} }

func address(t testing.TB, prefix string) *netlink.Addr {
	parsed, err := netlink.ParseAddr(prefix)
	check(t, err)
	return parsed
}

// host is a network namespace on the VLAN. Its number ends its name, its address and its MAC.
type host struct {
	*vlan
	*netlink.Handle
	config    Config
	namespace netns.NsHandle
	// eth0 is the host's link, and port the bridge's end of it.
	eth0, port netlink.Link
	dir        string
	// agent is the last one started.
	agent *os.Process
}

func (v *vlan) addHost(number int) *host {
	t, name := v.t, fmt.Sprint("node-", number)
	h := &host{vlan: v, dir: "/var/" + name, config: Config{
		Address: ip(fmt.Sprint("192.0.2.", number)), Node: name, Incarnation: 1, Authority: v.authority,
	}}
	onThread(t, func() (err error) { h.namespace, err = netns.New(); return err })
	h.port = &netlink.Veth{
		LinkAttrs: netlink.LinkAttrs{Name: name, MasterIndex: v.bridge.Attrs().Index},
		PeerName:  "eth0", PeerHardwareAddr: mac(number), PeerNamespace: netlink.NsFd(h.namespace),
	}
	check(t, netlink.LinkAdd(h.port))
	var err error
	h.Handle, err = netlink.NewHandleAt(h.namespace, unix.NETLINK_ROUTE)
	check(t, err)
	h.eth0, err = h.LinkByName("eth0")
	check(t, err)
	loopback, err := h.LinkByName("lo")
	check(t, errors.Join(err, h.LinkSetUp(loopback), h.LinkSetUp(h.eth0), netlink.LinkSetUp(h.port)))
	check(t, h.AddrAdd(h.eth0, address(t, h.config.Address.String()+"/24")))
	h.writeFiles(365 * 24 * time.Hour)
	return h
}

// onThread runs a function that may change its thread's network namespace.
func onThread(t testing.TB, run func() error) {
	t.Helper()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := netns.Get()
	check(t, err)
	check(t, errors.Join(run(), netns.Set(home), home.Close()))
}

func (h *host) inside(run func() error) {
	h.t.Helper()
	onThread(h.t, func() error {
		if err := netns.Set(h.namespace); err != nil {
			return err
		}
		return run()
	})
}

// writeFiles does what Talos does with machine.files.
func (h *host) writeFiles(readerLife time.Duration) {
	reader, err := talosReader(h.talosCA, readerLife)
	check(h.t, err)
	files, err := agentpod.Files(h.authority, h.config.Node, h.config.Incarnation, reader)
	check(h.t, errors.Join(err, os.MkdirAll(h.dir, 0o755)))
	for _, file := range files {
		check(h.t, os.WriteFile(filepath.Join(h.dir, filepath.Base(file.Path)), []byte(file.Content), file.Mode))
	}
}

// startAgent runs the agent with NET_RAW alone, as its pod does, and returns what kills it.
func (h *host) startAgent() (kill func()) {
	command := exec.Command(os.Getenv(agentVariable), "-state-dir", h.dir)
	command.Stderr = os.Stderr
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	h.inside(func() error {
		for capability := range uintptr(64) {
			if capability == unix.CAP_NET_RAW {
				continue
			}
			if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); err != nil && !errors.Is(err, unix.EINVAL) {
				return err
			}
		}
		return command.Start()
	})
	h.agent = command.Process
	kill = func() { _, _ = command.Process.Kill(), command.Wait() }
	h.t.Cleanup(kill)
	return kill
}

// run starts the agent and a Link to it.
func (h *host) run(orders *Orders) *observer {
	h.startAgent()
	o := observe(h.t, h.config, orders)
	o.await("the stream", connected)
	return o
}
