package engine_test

import (
	"errors"
	"slices"

	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/coordinator/internal/talos"
)

// imageTalos is what a new VM boots.
const imageTalos = "v1.12.1"

// software is what a configured machine runs.
type software struct {
	talos, apiServer, kubelet string
	// proxy stands for what takes a reboot.
	proxy spec.ProxyURL
}

type needsReboot struct{}

func (needsReboot) Error() string  { return "it needs a reboot" }
func (needsReboot) Reason() string { return talos.NeedsReboot }

// onRunning carries out the actions on machines that are in service, and holds Furrow to its order.
func (p *process) onRunning(s *situation.Situation, m *machine, action steps.Action) error {
	wanted, node := s.Spec, s.Node(m.Name)
	switch action.Verb {
	case steps.Evacuate:
		m.cordoned = true
	case steps.Admit:
		m.cordoned, m.held = false, false
		if m.Schedulable && s.Record.NeedsUpgrade(m.talos, "") && !node.Kube.Cordoned {
			p.t.Errorf("%s was given work with Talos %s", m.Name, m.talos)
		}
	case steps.ResizeVM:
		m.defined = node.CPU
	case steps.RestartVM:
		if m.CPU != m.defined {
			return p.restart(m, func() { m.CPU = m.defined })
		}
	case steps.UpgradeTalos:
		return p.restart(m, func() {
			if s.Record.Upgrade.Version != p.unbootable {
				m.talos = s.Record.Upgrade.Version
			}
		})
	case steps.SetAPIServer:
		m.apiServer = wanted.Kubernetes.Version
	case steps.ApplyLive, steps.ApplyAndReboot:
		switch {
		case m.proxy == wanted.Network.Proxy.HTTP:
			p.configure(m, wanted)
		case action.Verb == steps.ApplyLive:
			return needsReboot{}
		default:
			return p.restart(m, func() { p.configure(m, wanted) })
		}
	default:
		p.t.Errorf("the simulation does not know %s", action.Key())
	}
	return nil
}

func (p *process) configure(m *machine, wanted spec.Spec) {
	version := wanted.Kubernetes.Version
	m.apiServer, m.kubelet, m.proxy = version, version, wanted.Network.Proxy.HTTP
	if older := p.first(func(o *machine) bool { return o.etcd > 0 && o.apiServer < version }); older != nil {
		p.t.Errorf("the kubelet of %s is newer than the API server of %s", m.Name, older.Name)
	}
}

// restart refuses as the real action's last look at etcd does.
func (p *process) restart(m *machine, change func()) error {
	if m.Role == spec.ControlPlane && p.first(func(o *machine) bool { return o != m && o.etcd > 0 && !o.up() }) != nil {
		return errors.New("a member does not work")
	}
	if other := p.first(func(o *machine) bool { return o != m && (o.cordoned || o.off) }); other != nil || !m.cordoned {
		p.t.Errorf("%s was restarted undrained, or while %+v was away", m.Name, other)
	}
	change()
	m.reboots++
	m.reboot()
	return nil
}

// retire carries out the actions that take a machine away.
func (p *process) retire(action steps.Action) error {
	m := p.machine(action.Subject)
	switch {
	case m == nil:
	case !slices.Contains(slices.Concat(p.approved, p.replaced, p.lost), m.uid):
		p.t.Errorf("%s came without an approval", action.Key())
	case action.Verb == steps.Drain:
		m.drained = true
	case action.Verb == steps.LeaveEtcd:
		if m.up() && p.first(func(o *machine) bool { return o != m && o.etcd > 0 && !o.up() }) != nil {
			return errors.New("a member does not work")
		}
		m.etcd, m.expelled = 0, true
	case !m.drained || m.etcd > 0:
		p.t.Errorf("%s came before the drain, or before the member left", action.Key())
	default:
		p.deleteVM(m)
	}
	return nil
}

func (s *site) deleteVM(m *machine) {
	s.machines = slices.DeleteFunc(s.machines, func(o *machine) bool { return o == m })
	s.orphans = append(s.orphans, m.Name)
	s.removed++
}

func (m *machine) staticPods(ready bool) (pods []snapshot.Pod) {
	add := func(name, image string) {
		pods = append(pods, snapshot.Pod{Namespace: "kube-system", Name: name + "-" + m.Name, Node: m.Name, Ready: ready, StaticImage: image})
	}
	for _, image := range m.podImages {
		add("furrow-agent", image)
	}
	if m.etcd > 0 {
		add("kube-apiserver", "kube-apiserver:v"+m.apiServer)
		add("kube-controller-manager", "kube-controller-manager:v"+m.kubelet)
		add("kube-scheduler", "kube-scheduler:v"+m.kubelet)
	}
	return pods
}

// checkSoftware checks that every machine is as the spec says, and in service.
func (s *sim) checkSoftware() {
	for _, wanted := range s.spec.Nodes() {
		m, version := s.machine(wanted.Name), s.spec.Kubernetes.Version
		if m == nil || m.software != (software{s.spec.Talos.Version, version, version, s.spec.Network.Proxy.HTTP}) || m.CPU != wanted.CPU || m.cordoned || m.held {
			s.t.Errorf("%s is %+v", wanted.Name, m)
		}
	}
}
