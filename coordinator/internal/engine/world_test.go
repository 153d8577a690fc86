package engine_test

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/addons"
	"github.com/furrow-dev/furrow/coordinator/internal/images"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/harvester"
)

const leaseDuration = 20 * time.Second

func (p *process) Follow(s *situation.Situation, _ steps.Graph) {
	p.mu.Lock()
	defer p.mu.Unlock()
	follow := func(name string, wanted bool) {
		if wanted && p.followed[name].IsZero() {
			p.followed[name] = time.Now()
		}
	}
	follow("kubernetes", s.Record.Configuring)
	for _, node := range s.Nodes {
		if known := p.incarnations[node.Name]; known != node.Record.Incarnation {
			p.incarnations[node.Name] = node.Record.Incarnation
			delete(p.followed, node.Name)
			delete(p.shown, "talos/"+node.Name)
			delete(p.shown, "agent/"+node.Name)
			p.board.SetIncarnation(node.Name, node.Record.Incarnation)
		}
		follow(node.Name, node.Address.IsValid())
	}
}

func (p *process) Rest() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.holding {
		return
	}
	p.holding = false
	p.background.Go(func() {
		_ = p.write("release the Lease", func() error { // one that is not released expires
			if !p.holding && p.lease.Holder == p.identity {
				p.lease.Holder = ""
			}
			return nil
		})
	})
}

func (p *process) Do(ctx context.Context, s *situation.Situation, graph steps.Graph, action steps.Action) error {
	if action.Writes() {
		p.checkMayAct(s, action)
	}
	time.Sleep(spread(action.Key(), 20*time.Millisecond))
	if !action.Writes() {
		return p.read(action)
	}
	if err := p.hold(ctx); err != nil {
		return err
	}
	for _, w := range p.writesOf(s, graph, action) {
		err := p.write(w.name, func() error {
			if p.lease.Holder != p.identity {
				return errors.New("the Lease is lost")
			}
			return w.apply()
		})
		if action.Verb == steps.CreateVM {
			p.noteHarvester(nil, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkMayAct holds the engine to its side of the bargain, which the Lease would otherwise cover for.
func (p *process) checkMayAct(s *situation.Situation, action steps.Action) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.disk.holds(s.Record) || !slices.Equal(p.disk.secrets.Talos, p.secrets.Talos) {
		p.t.Errorf("%s began with a record or secrets that %s does not hold", action.Key(), p.disk.name)
	}
	if s.Record.Owner != p.side {
		p.t.Errorf("the %s tried %s, knowing that it is not the owner", p.side, action.Key())
	}
	if action.Verb == steps.Bootstrap && p.disk.record.Bootstrap.Latched {
		p.t.Errorf("bootstrap was sent after the latch")
	}
	if action.Verb == steps.Configure && !p.disk.record.Configuring {
		p.t.Errorf("a config was sent while the record still lets its contents change")
	}
}

func (p *process) read(action steps.Action) error {
	p.board.Update(func(s *snapshot.Snapshot) {
		switch {
		case action.Verb == steps.CheckHarvester:
			s.Preflight = &harvester.Preflight{
				Network: harvester.Network{Known: true, Found: true, Ready: true}, Image: harvester.Image{Known: true, Found: true, Imported: true},
			}
		case action.Subject == images.Agent:
			s.Local.AgentImage = "sha256:a"
		case action.Subject == images.Coordinator:
			s.Local.CoordinatorImage = "sha256:c"
		}
	})
	return nil
}

// hold takes the Lease as Harvester's client does. One action asks, and the others wait for it.
func (p *process) hold(ctx context.Context) error {
	p.asking <- struct{}{}
	defer func() { <-p.asking }()
	p.mu.Lock()
	holding, holder := p.holding && p.lease.Holder == p.identity, p.lease.Holder
	refusal := p.refusal()
	p.mu.Unlock()
	if holding {
		return nil
	}
	if refusal == nil && holder != "" && holder != p.identity && !sleep(ctx, leaseDuration) {
		return ctx.Err()
	}
	var err error
	if refusal == nil {
		err = p.write("take the Lease", func() error {
			if !p.lease.Exists {
				p.lease = harvester.Lease{Exists: true, ClusterUID: p.disk.record.UID, Owner: p.side, Epoch: 1}
			}
			if refusal = p.refusal(); refusal == nil {
				p.lease.Holder = p.identity
			}
			return nil
		})
	}
	p.noteHarvester(refusal, err)
	if refusal != nil {
		return &harvester.HeldError{Lease: *refusal}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.holding = err == nil
	return err
}

// refusal is the Lease, if it is another side's, another cluster's or a live rival's.
func (p *process) refusal() *harvester.Lease {
	lease := p.lease
	rival := slices.ContainsFunc(p.live, func(o *process) bool { return o != p && o.holding && o.identity == lease.Holder })
	if lease.Exists && (lease.Owner != p.side || lease.ClusterUID != p.disk.record.UID || rival) {
		return &lease
	}
	return nil
}

func (p *process) noteHarvester(refusal *harvester.Lease, err error) {
	p.board.Update(func(s *snapshot.Snapshot) {
		s.Local.RefusedBy, s.Local.WriteFailure = refusal, nil
		if errors.Is(err, errNoReply) {
			s.Local.WriteFailure = &harvester.Failure{Kind: harvester.FailureUnavailable, Message: err.Error()}
		}
	})
}

type outsideWrite struct {
	name  string
	apply func() error
}

// writesOf lists an action's writes, between any two of which the process may die.
func (p *process) writesOf(s *situation.Situation, graph steps.Graph, action steps.Action) []outsideWrite {
	addon, _ := graph.Addon(action.Subject)
	kube := func(part string, change func()) outsideWrite {
		return outsideWrite{action.Key() + part, func() error {
			if p.apiServer() == nil {
				return errors.New("connection refused")
			}
			change()
			return nil
		}}
	}
	release := func(status string) outsideWrite {
		return kube(": "+status, func() {
			if p.installed[addon.Name].status != "deployed" {
				p.installed[addon.Name] = installed{addon, status}
			}
		})
	}
	copyRecord := kube(": copy the record", func() {
		p.replace(p.resource, s.Record)
		p.resource.secrets = p.secrets
	})
	switch action.Verb {
	case steps.HoldLease:
		return nil
	case steps.Install:
		if addon.Name == addons.KubeVIP {
			return []outsideWrite{release("applied")}
		}
		return []outsideWrite{release("pending-install"), release("deployed")}
	case steps.Prove:
		return []outsideWrite{kube("", func() {
			if addon.Name == addons.MetalLB {
				p.pool = s.Spec.Network.LoadBalancerPool
			}
		})}
	case steps.LabelStorage:
		return []outsideWrite{kube("", func() { p.machine(action.Subject).labelled = true })}
	case steps.Drain, steps.LeaveEtcd, steps.DeleteVM:
		return []outsideWrite{{action.Key(), func() error { return p.retire(action) }}}
	case steps.SyncManifests:
		return []outsideWrite{kube("", func() {})}
	case steps.DeleteNode:
		return []outsideWrite{kube("", func() {
			p.orphans = slices.DeleteFunc(p.orphans, func(name string) bool { return name == action.Subject })
		})}
	case steps.DeployAgents:
		return []outsideWrite{kube("", func() { p.agentsDeployed = true })}
	case steps.DeployStandby:
		return []outsideWrite{copyRecord, kube(": pods", func() { p.standbyDeployed, p.deployedAt = true, s.Record.Epoch })}
	case steps.HandOver:
		return []outsideWrite{copyRecord, {"transfer the Lease", p.transfer}}
	}
	return []outsideWrite{{action.Key(), func() error { return p.onMachine(s, action) }}}
}

func (p *process) transfer() error {
	p.lease.Owner, p.lease.Holder, p.holding = harvester.OwnerCluster, "", false
	p.lease.Epoch++
	return nil
}

func (p *process) onMachine(s *situation.Situation, action steps.Action) error {
	node, m := s.Node(action.Subject), p.machine(action.Subject)
	switch {
	case m == nil && action.Verb == steps.CreateVM:
		p.createVM(node.Node, s.Record)
		return nil
	case m == nil || m.owner != s.Record.UID || m.identity.UUID != node.Record.UUID:
		p.t.Errorf("%s names another machine than the one that was made", action.Key())
		return permanentError{}
	case action.Verb == steps.CreateVM:
		return nil
	case !m.up() || m.secrets == "" && action.Verb != steps.Configure:
		return errors.New("connection refused")
	}
	switch action.Verb {
	case steps.Configure:
		if m.secrets == "" {
			m.secrets = string(p.secrets.Talos)
			m.held = s.Record.NeedsUpgrade(m.talos, "")
			p.configure(m, s.Spec)
			m.setImages(s, node)
			m.reboot()
		}
	case steps.SetImages:
		m.setImages(s, node)
	case steps.Bootstrap:
		m.bootstrap()
	case steps.Reboot:
		m.reboots++
		m.reboot()
	default:
		return p.onRunning(s, m, action)
	}
	return nil
}

func (m *machine) setImages(s *situation.Situation, node situation.Node) {
	m.mirrors, _ = s.Mirrors(node)
	if s.Spec.Agent.Mode == spec.StaticPod {
		m.podImages = []string{steps.AgentImage(s)}
	}
}
