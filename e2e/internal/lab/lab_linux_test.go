package lab_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
)

// TestLab tries one lab in every way, up to a running kubelet, and then looks for what it left behind.
func TestLab(t *testing.T) {
	before := describeMachine(t)
	lab := labtest.Start(t, labtest.Options{})
	lab.CreateVM("vm")
	for _, test := range []struct {
		name string
		run  func(*testing.T, *labtest.Lab)
	}{
		{"exec", testExec}, {"bad input", testBadInput}, {"site", testSite}, {"network faults", testNetworkFaults},
		{"leases", testLeases}, {"no DHCP", testNoDHCP}, {"a second lab", testSecondLab}, {"kubelet", startKubelet},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(t, lab.For(t)) })
	}

	cgroup, pids := processesOf(t, lab)
	lab.Down()
	lab.Down()
	if diff := cmp.Diff(before, describeMachine(t)); diff != "" {
		t.Errorf("the lab changed the machine (-before +after):\n%s", diff)
	}
	for _, path := range []string{cgroup, filepath.Join(lab.Dir, "run")} {
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s is left (%v)", path, err)
		}
	}
	for _, pid := range pids {
		if command, _ := os.ReadFile("/proc/" + pid + "/cmdline"); len(command) > 0 {
			t.Errorf("process %s is left: %q", pid, command)
		}
	}
}

// describeMachine reads what kubelet, containerd and the site would change if they got out.
func describeMachine(t *testing.T) map[string]string {
	facts := map[string]string{}
	for _, path := range []string{
		"/proc/self/mountinfo", "/proc/net/route", "/etc/resolv.conf", "/etc/hosts", "/proc/sys/kernel/hostname",
		"/proc/sys/kernel/panic", "/proc/sys/kernel/panic_on_oops", "/proc/sys/kernel/keys/root_maxkeys",
		"/proc/sys/vm/overcommit_memory", "/proc/sys/vm/panic_on_oom", "/proc/sys/net/ipv4/ip_forward",
	} {
		content, _ := os.ReadFile(path) // a missing file must stay missing
		facts[path] = string(content)
	}
	for _, dir := range []string{
		"/system", "/etc/cni", "/etc/kubernetes", "/opt/cni", "/opt/containerd", "/run/containerd", "/usr/libexec/kubernetes",
		"/var/lib/cni", "/var/lib/containerd", "/var/lib/etcd", "/var/lib/kubelet", "/var/log/pods", "/var/log/containers",
	} {
		entries, err := os.ReadDir(dir)
		facts[dir] = fmt.Sprint(entries, err)
	}
	links, err := net.Interfaces()
	if err != nil {
		t.Fatal(err)
	}
	facts["links"] = fmt.Sprint(links)
	return facts
}

func processesOf(t *testing.T, lab *labtest.Lab) (cgroup string, pids []string) {
	var state struct{ Cgroup string }
	data, err := os.ReadFile(filepath.Join(lab.Dir, "lab.json"))
	if err := errors.Join(err, json.Unmarshal(data, &state)); err != nil {
		t.Fatal(err)
	}
	err = filepath.WalkDir(state.Cgroup, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == "cgroup.procs" {
			members, _ := os.ReadFile(path) // a container may have just ended
			pids = append(pids, strings.Fields(string(members))...)
		}
		return nil
	})
	if err != nil || len(pids) == 0 {
		t.Fatalf("found no process of the lab in %s: %v", state.Cgroup, err)
	}
	return state.Cgroup, pids
}

func startKubelet(t *testing.T, lab *labtest.Lab) {
	address, dir := lab.AwaitAddress(patience, "vm"), filepath.Join(lab.Home(), "talos")
	lab.MustRun(workstation, "talosctl", "gen", "config", "demo", "https://"+address+":6443", "--output", dir,
		"--install-disk", "/dev/vda", "--kubernetes-version", "1.34.3")
	lab.MustRun(workstation, "talosctl", "apply-config", "--insecure", "--nodes", address, "--file", filepath.Join(dir, "controlplane.yaml"))
	prober{lab, t}.await(probe{workstation, "dial", address + ":10250"}, "open")
}

func testExec(t *testing.T, lab *labtest.Lab) {
	here, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	got := lab.Run(spare, "sh", "-c", `echo $(id -u) $(hostname) $HOME $(pwd -P) $(ls /sys/class/net); echo oops >&2; exit 7`)
	want := labtest.Result{Stdout: fmt.Sprintln(0, spare, lab.Home(), here, "eth0 lo"), Stderr: "oops\n", ExitCode: 7}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("a command on spare (-want +got):\n%s", diff)
	}
	lab.AwaitAddress(patience, "vm")
	if got := lab.MustRun("vm", "sh", "-c", "pwd -P; ls /sys/class/net; cat /proc/1/root/etc/os-release"); !strings.HasPrefix(got, here+"\nenp1s0") ||
		!strings.Contains(got, "Talos") {
		t.Errorf("a command on a VM printed %q, want the caller's directory, and the VM's link and system", got)
	}
	if got := lab.Run(workstation, "no-such-program"); got.ExitCode != 127 {
		t.Errorf("a missing program: %+v", got)
	}

	startWaiting := func() *labtest.Process {
		p := lab.Start(workstation, "sh", "-c", `trap "exit 9" TERM; echo $$; while :; do sleep 0.1; done`)
		labtest.Eventually(t, patience, func() error {
			if p.Stdout() == "" {
				return errors.New("the shell has not started")
			}
			return nil
		})
		return p
	}
	p := startWaiting()
	p.Signal(syscall.SIGTERM)
	if got := p.Wait(); got.ExitCode != 9 {
		t.Errorf("after SIGTERM: %+v, want the trap's exit code", got)
	}
	pid := strings.TrimSpace(startWaiting().Kill().Stdout)
	if lab.Run(workstation, "test", "-d", "/proc/"+pid).ExitCode == 0 {
		t.Error("the command outlived the exec that was killed")
	}
}

func testBadInput(t *testing.T, lab *labtest.Lab) {
	occupied := t.TempDir()
	if err := os.Mkdir(filepath.Join(occupied, "logs"), 0o755); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct{ dir, args, want string }{
		{lab.Dir, "up", "a lab is running"},
		{occupied, "up", "is not from a lab"},
		{t.TempDir(), "up --profile slow", "fast or realistic"},
		{t.TempDir(), "fault add no-dhcp", "no lab of yours is running"},
		{lab.Dir, "fault add gremlins", "unknown fault"},
		{lab.Dir, "fault add address-taken=nowhere", "needs an IPv4 address"},
		{lab.Dir, "fault add port-blocked=ssh", "needs a port"},
		{lab.Dir, "fault add quota=lots", "is no quantity"},
	} {
		output, err := exec.Command(filepath.Join(lab.BinDir, "furrow-lab"), append(strings.Fields(test.args), "--dir", test.dir)...).CombinedOutput()
		if err == nil || !strings.Contains(string(output), test.want) {
			t.Errorf("furrow-lab %s: %v, %s, want a refusal with %q", test.args, err, output, test.want)
		}
	}
	if inForce, _ := os.ReadDir(filepath.Join(lab.Dir, "faults")); len(inForce) > 0 {
		t.Errorf("refused faults are in force: %v", inForce)
	}
}

func testSecondLab(t *testing.T, first *labtest.Lab) {
	second := labtest.Start(t, labtest.Options{Faults: []string{"address-taken=10.40.0.231"}})
	if vms := second.Harvester("get", "virtualmachines", "-o", "name"); vms != "" {
		t.Errorf("the second lab has %s", vms)
	}
	stranger := probe{spare, "resolve", "10.40.0.231"}
	prober{second, t}.await(stranger, "3c:ec:ef")
	if got := (prober{first, t}).ask(stranger); got != "silence" {
		t.Errorf("the first lab hears the second's stranger: %s", got)
	}
	second.Down()
	first.Harvester("get", "virtualmachine", "vm")
}
