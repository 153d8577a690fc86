package lab_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/labtest"
	"github.com/furrow-dev/furrow/e2e/internal/site"
)

const (
	workstation, spare = labtest.Workstation, labtest.Spare
	patience           = time.Minute
)

func testSite(t *testing.T, lab *labtest.Lab) {
	p := prober{lab, t}
	p.await(probe{spare, "ntp", "time.cloudflare.com"}, "offset 0s")
	p.await(probe{workstation, "lookup", "helm.cilium.io"}, site.ServicesAddress)
	p.await(probe{workstation, "lookup", "nowhere.invalid"}, "no such host")
	for _, host := range []string{workstation, spare} {
		p.await(probe{host, "dial", "203.0.113.1:443"}, "network is unreachable")
	}
}

// testNetworkFaults asks the same question without a fault, the moment that it is added, and after it.
func testNetworkFaults(t *testing.T, lab *labtest.Lab) {
	p := prober{lab, t}
	vm := lab.AwaitAddress(patience, "vm")
	for _, q := range []probe{
		{workstation, "serve", ":9000"}, {spare, "serve", ":9000"}, {"vm", "serve", ":2380"}, {spare, "announce", "10.40.0.77"},
	} {
		lab.Start(q.host, p.args(q)...)
	}
	toVM := func(host, kind string) probe { return probe{host, kind, vm + ":2380"} }
	toHarvester := func(host string) probe { return probe{host, "dial", site.HarvesterAddress + ":443"} }
	toWorkstation := probe{"vm", "dial", site.WorkstationAddress + ":9000"}
	for _, test := range []struct {
		fault            string
		probe            probe
		healthy, faulted string
		// spared still gets an answer.
		spared probe
	}{
		{"address-taken=10.40.0.230", probe{spare, "resolve", "10.40.0.230"}, "silence", "3c:ec:ef:40:00:99", toHarvester(spare)},
		{"harvester-blocked-from-vlan", toHarvester("vm"), "open", "silence", toHarvester(workstation)},
		{"harvester-port-blocked", toHarvester(workstation), "open", "silence", toVM(workstation, "dial")},
		{"harvester-away", toHarvester(workstation), "open", "refused", toVM(workstation, "dial")},
		{"workstation-behind-nat", toWorkstation, "open", "silence", toVM(workstation, "dial")},
		{"workstation-behind-nat", toVM(workstation, "echo"), site.WorkstationAddress, "from " + site.GatewayAddress, toHarvester(workstation)},
		{"workstation-away", toWorkstation, "open", "silence", toHarvester("vm")},
		{"internet-blocked-from-vlan", probe{"vm", "dial", site.ServicesAddress + ":443"}, "open", "silence", toHarvester("vm")},
		{"dns-dead", probe{"vm", "lookup", "time.cloudflare.com"}, site.ServicesAddress, "silence", toHarvester("vm")},
		{"ntp-dead=vm", probe{"vm", "ntp", site.ServicesAddress}, "offset", "silence", toHarvester("vm")},
		{"unplugged=vm", toVM(spare, "dial"), "open", "silence", toHarvester(spare)},
		{"cut-from-workstation=vm", toVM(workstation, "dial"), "open", "silence", toVM(spare, "dial")},
		{"cut-from-peers=vm", toVM(spare, "dial"), "open", "silence", toVM(workstation, "dial")},
		{"etcd-peer-port-blocked=vm", toVM(spare, "dial"), "open", "silence", probe{"vm", "dial", site.SpareAddress + ":9000"}},
		{"port-blocked=2380@vm", toVM(workstation, "dial"), "open", "silence", toWorkstation},
		{"mtu-black-hole=vm", toVM(spare, "echo-large"), "from", "silence", toVM(spare, "dial")},
		{"gratuitous-arp-filtered", probe{"vm", "hear", "10.40.0.77"}, "heard", "silence", toVM(spare, "dial")},
	} {
		p.await(test.probe, test.healthy)
		lab.AddFault(test.fault)
		if test.faulted != "silence" {
			p.await(test.probe, test.faulted)
		} else if got := p.ask(test.probe); got != "silence" {
			t.Errorf("under %s, %v got %q, want silence", test.fault, test.probe, got)
		}
		p.await(test.spared, "open")
		lab.ClearFault(test.fault)
		p.await(test.probe, test.healthy)
	}
}

func testLeases(t *testing.T, lab *labtest.Lab) {
	p := prober{lab, t}
	first := lab.AwaitAddress(patience, "vm")
	lab.AddFault("power-off=vm")
	if result := lab.Run("vm", "true"); result.ExitCode == 0 || !strings.Contains(result.Stderr, "no host") {
		t.Errorf("a command on a VM that is off: %+v", result)
	}
	lab.AddFault("new-lease=vm")
	lab.ClearFault("power-off=vm")
	labtest.Eventually(t, patience, func() error {
		if now := lab.AwaitAddress(patience, "vm"); now == first {
			return fmt.Errorf("the VM still has %s", first)
		}
		return nil
	})
	p.await(probe{workstation, "dial", lab.AwaitAddress(patience, "vm") + ":50000"}, "open")
}

func testNoDHCP(t *testing.T, lab *labtest.Lab) {
	lab.AddFault("no-dhcp=late")
	lab.CreateVM("late")
	lab.AwaitEvent(patience, "maintenance", "late")
	// A VM that started after it gets an address, and so this one would have.
	lab.CreateVM("later")
	lab.AwaitAddress(patience, "later")
	if held := lab.MustRun("late", "ip", "-4", "-o", "address", "show", "enp1s0"); held != "" {
		t.Errorf("without DHCP the VM has %s", held)
	}
	lab.ClearFault("no-dhcp")
	lab.AwaitAddress(patience, "late")
}
