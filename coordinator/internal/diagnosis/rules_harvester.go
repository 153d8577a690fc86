package diagnosis

import (
	"slices"
	"strings"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/harvester"
)

const sourceHarvester = "harvester"

func harvesterRules() []Rule {
	return []Rule{
		harvesterUnreachable(),
		harvesterUnauthorized(),
		harvesterUnverified(),
		namespaceNotFound(),
		networkNotFound(),
		networkUnusable(),
		managedDHCPUnusable(),
		imageNotFound(),
		imageNotBootable(),
		imageImportFailed(),
		foreignResource(),
		insufficientCapacity(),
		vmRefused(),
		preflightIncomplete(),
		vmNotStarting(),
		unrecordedVM(),
	}
}

// check is the result of a preflight check that Harvester answered, or the zero one.
func (in Input) check() harvester.Preflight {
	if in.Preflight == nil || in.Preflight.Failure != nil {
		return harvester.Preflight{}
	}
	return *in.Preflight
}

// harvesterFailure is the current reason why Harvester cannot be used, or nil.
func (in Input) harvesterFailure() *harvester.Failure {
	switch {
	case in.Preflight != nil && in.Preflight.Failure != nil:
		return in.Preflight.Failure
	case in.Harvester.Failure != nil && !in.Harvester.Synced:
		return in.Harvester.Failure
	}
	return in.Local.WriteFailure
}

// image is the VM image and when it was seen. It is unknown once no VM needs it any more.
func (in Input) image() (harvester.Image, time.Time) {
	if check := in.check(); in.Step(steps.Preflight.Name()).Active() {
		return check.Image, check.CheckedAt
	}
	if in.Harvester.Synced && slices.ContainsFunc(in.Nodes, func(n situation.Node) bool { return !in.Record.Done(steps.VM.Of(n.Name)) }) {
		return in.Harvester.Image, in.Harvester.ObservedAt
	}
	return harvester.Image{}, time.Time{}
}

// nearest words a list of existing names.
func nearest(names []string) string {
	if len(names) == 0 {
		return "none that these credentials can see exists"
	}
	return "the nearest are " + strings.Join(names, ", ")
}
