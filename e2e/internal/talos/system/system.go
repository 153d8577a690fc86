// Package system is what the parts of the Talos stand-in share: the facts that they wait on, the
// service table, the COSI state and the logs. Each part is a loop that follows those facts.
package system

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/renameio/v2"
	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/resources/runtime"

	"github.com/furrow-dev/furrow/e2e/internal/events"
	"github.com/furrow-dev/furrow/e2e/internal/faults"
	"github.com/furrow-dev/furrow/e2e/internal/machine"
)

// Where a guest finds what the lab gave it.
const (
	LabDir        = "/system/lab"
	DisksDir      = "/system/disks"
	ProgramsDir   = "/system/bin"
	GuestAgentDir = "/system/guest-agent"
	LogsDir       = "/system/logs"
)

// System is one boot of one node.
type System struct {
	Machine   machine.Machine
	Timing    Timing
	Events    *events.Log
	Board     faults.Board
	Resources *Resources
	Logs      *Logs
	Journal   *Journal
	// Runner starts programs. It is nil where none may be started.
	Runner Runner

	// Config is nil until the node has a complete one.
	Config     Value[config.Provider]
	Faults     Value[faults.Set]
	Stage      Value[runtime.MachineStage]
	Hostname   Value[string]
	Resolvers  Value[[]netip.Addr]
	TimeSynced Value[bool]
	// Stopping holds once the node has begun to stop its pods for good.
	Stopping Value[bool]
	// Addresses are the node's routable ones, in order. PastAddresses adds those it had since boot.
	Addresses, PastAddresses Value[[]netip.Addr]
	// APIServers are the addresses behind the kubernetes Service.
	APIServers Value[[]netip.Addr]
	// NodeProblem and PodProblems say why the Node and the static pods are not ready.
	NodeProblem, PodProblems Value[string]

	root     string
	changed  signal
	services serviceTable
}

// New returns the system of a machine whose file tree starts at root.
func New(ctx context.Context, vm machine.Machine, root string) (*System, error) {
	s := &System{Machine: vm, Timing: timingOf(vm), root: root, Journal: &Journal{}}
	s.Board = faults.NewBoard(s.Path(LabDir))

	var err error
	if s.Events, err = events.Open(s.Path(LabDir), "talos"); err != nil {
		return nil, err
	}
	if s.Logs, err = openLogs(s.Path(LogsDir)); err != nil {
		return nil, err
	}
	if s.Resources, err = newResources(ctx); err != nil {
		return nil, err
	}
	for _, value := range []interface{ attach(*signal) }{
		&s.Config, &s.Faults, &s.Stage, &s.Hostname, &s.Resolvers, &s.TimeSynced, &s.Stopping,
		&s.Addresses, &s.PastAddresses, &s.APIServers, &s.NodeProblem, &s.PodProblems,
	} {
		value.attach(&s.changed)
	}
	s.Faults.Set(s.Board.Active())
	return s, nil
}

// Path turns a path as the guest spells it into one that this process can open.
func (s *System) Path(parts ...string) string {
	return filepath.Join(s.root, filepath.Join("/", filepath.Join(parts...)))
}

// WriteFile replaces a file in one step, and makes its directory.
func (s *System) WriteFile(name string, content []byte, mode os.FileMode) error {
	name = s.Path(name)
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return fmt.Errorf("write %s: %w", name, err)
	}
	if err := renameio.WriteFile(name, content, mode, renameio.WithTempDir(filepath.Dir(name)), renameio.WithStaticPermissions(mode)); err != nil {
		return fmt.Errorf("write %s: %w", name, err)
	}
	return nil
}

// WriteFiles writes files that only root may read into one directory.
func (s *System) WriteFiles(dir string, files map[string][]byte) error {
	for name, content := range files {
		if err := s.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// Record adds a condition of this VM to the lab's events.
func (s *System) Record(name, detail string) { s.Events.Condition(name, s.Machine.Name, detail) }

// Faulted reports whether a fault is in force for this VM.
func (s *System) Faulted(name faults.Name) bool { return s.Faults.Get().Has(name, s.Machine.Name) }

// Now is the time as the Talos API sees it.
func (s *System) Now() time.Time {
	if s.Faulted(faults.ClockBehind) && !s.TimeSynced.Get() {
		return time.Now().Add(-time.Hour)
	}
	return time.Now()
}

// Platform is the name of the platform that the booted system was built for.
func (s *System) Platform() string { return cmp.Or(s.Machine.Image.Platform, "metal") }

// Environment is machine.env, as cri, kubelet and etcd get it.
func (s *System) Environment() []string {
	var entries []string
	for name, value := range s.Config.Get().Machine().Env() {
		entries = append(entries, name+"="+value)
	}
	return entries
}

// Extensions lists the image's system extensions by their short names.
func (s *System) Extensions() []string {
	var names []string
	for _, extension := range s.Machine.Image.Extensions {
		if name := path.Base(extension); !s.Faults.Get().Has(faults.ExtensionMissing, name) {
			names = append(names, name)
		}
	}
	return names
}

// HasExtension reports whether the image has a system extension.
func (s *System) HasExtension(name string) bool { return slices.Contains(s.Extensions(), name) }

// IsControlPlane reports whether the node is configured as a control plane.
func (s *System) IsControlPlane() bool {
	cfg := s.Config.Get()
	return cfg != nil && cfg.Machine().Type().IsControlPlane()
}

// ExtensionVersion is an assumed version for an extension, which the image does not carry.
func ExtensionVersion(name string) string {
	switch name {
	case "iscsi-tools":
		return "v0.2.0"
	case "qemu-guest-agent":
		return "10.2.0"
	case "util-linux-tools":
		return "2.41.2"
	}
	return "v1.0.0"
}
