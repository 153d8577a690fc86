package steps

import (
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

// Verb is a kind of action. Every action is safe to repeat.
type Verb string

// The verbs. Subject is a node's name unless said.
const (
	CheckHarvester Verb = "check-harvester" // no subject
	FetchChart     Verb = "fetch-chart"     // an addon
	BuildImage     Verb = "build-image"     // an image's name
	ProbeVIP       Verb = "probe-vip"       // no subject

	HoldLease      Verb = "hold-lease" // no subject
	CreateVM       Verb = "create-vm"
	Configure      Verb = "configure"
	Bootstrap      Verb = "bootstrap"
	Reboot         Verb = "reboot"
	SetImages      Verb = "set-images"
	LabelStorage   Verb = "label-storage"
	Drain          Verb = "drain"
	DeleteVM       Verb = "delete-vm"
	DeleteNode     Verb = "delete-node"
	LeaveEtcd      Verb = "leave-etcd"
	Evacuate       Verb = "evacuate"
	Admit          Verb = "admit"
	UpgradeTalos   Verb = "upgrade-talos"
	ResizeVM       Verb = "resize-vm"
	RestartVM      Verb = "restart-vm"
	SetAPIServer   Verb = "set-api-server"
	ApplyLive      Verb = "apply-live"
	ApplyAndReboot Verb = "apply-and-reboot"
	SyncManifests  Verb = "sync-manifests" // no subject
	Install        Verb = "install"        // an addon
	Prove          Verb = "prove"          // an addon
	DeployAgents   Verb = "deploy-agents"  // the agent's image
	DeployStandby  Verb = "deploy-standby" // no subject
	HandOver       Verb = "hand-over"      // no subject
)

// Action is one thing to do to the outside world.
type Action struct {
	Verb    Verb
	Subject string
}

// Key names the action in the Snapshot.
func (a Action) Key() string {
	if a.Subject == "" {
		return string(a.Verb)
	}
	return string(a.Verb) + "/" + a.Subject
}

// In returns how the action has fared.
func (a Action) In(s *situation.Situation) snapshot.Attempt { return s.Attempts[a.Key()] }

// Writes reports whether the action changes more than a cache outside this machine, and so needs the Lease.
func (a Action) Writes() bool {
	switch a.Verb {
	case CheckHarvester, FetchChart, BuildImage, ProbeVIP, TakeSnapshot, PruneSnapshots, PullImages:
		return false
	}
	return true
}

// Patience is how long after a success its effect may take to be observed. Only then is the action
// repeated for a step that still asks for it.
func (a Action) Patience() time.Duration {
	switch a.Verb {
	case Reboot, Rejoin:
		return 5 * time.Minute
	case Bootstrap, Recover:
		// A repeat restarts etcd, which may still be downloading.
		return 2 * time.Minute
	case UpgradeTalos, RestartVM, ApplyAndReboot:
		return 30 * time.Second
	case CheckHarvester:
		return 2 * time.Second
	}
	return 10 * time.Second
}

// Timeout is how long one attempt may take.
func (a Action) Timeout() time.Duration {
	if a.Verb == TakeSnapshot || a.Verb == Recover {
		return 2 * time.Hour
	}
	return 10 * time.Minute
}
