package workstation

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"

	"github.com/furrow-dev/furrow/coordinator/internal/diagnosis"
	"github.com/furrow-dev/furrow/coordinator/internal/engine"
	"github.com/furrow-dev/furrow/coordinator/internal/finding"
	"github.com/furrow-dev/furrow/coordinator/internal/images"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/statedir"
	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/coordinator/internal/web"
	"github.com/furrow-dev/furrow/coordinator/internal/world"
	"github.com/furrow-dev/furrow/harvester"
)

// nodeArch is the only architecture that Harvester's VMs are made with.
const nodeArch = "amd64"

// UpOptions are the inputs of Up.
type UpOptions struct {
	Root statedir.Root
	Spec spec.Spec
	// Files holds the local files that the spec names and the cluster does not have yet.
	Files spec.Contents
	// Replace is the UID of a VM to replace, if any.
	Replace string
	// ApproveRemovals lets the nodes that the spec no longer has be deleted.
	ApproveRemovals bool
	// MetricsAddress is host:port. When empty it is loopback, with the port that the cluster last had.
	MetricsAddress string
	// Feed receives every state, on both sides of the pivot.
	Feed *status.Feed
}

// Up creates, resumes or changes a cluster. It returns nil when the cluster is Ready and also when a
// blocker ends the run: the feed's last state says which.
func Up(ctx context.Context, options UpOptions) error {
	dir, err := options.Root.Cluster(options.Spec.Cluster.Name)
	if err != nil {
		return InputError{err}
	}
	// Bad input is refused before anything is made, even a directory.
	if _, err := prepare(ctx, options); err != nil {
		return err
	}
	lock, err := dir.Lock("up")
	if err != nil {
		return err
	}
	defer lock.Release() //nolint:errcheck // the process's end releases it too

	p, err := prepare(ctx, options)
	if err != nil {
		return err
	}
	if err := p.makeKeys(); err != nil {
		return err
	}
	return runUp(ctx, options, p, lock.Identity)
}

// runUp takes a prepared cluster to Ready. The caller holds its lock.
func runUp(ctx context.Context, options UpOptions, p prepared, identity string) error {
	logFile, err := os.OpenFile(p.Dir.Log(), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return fmt.Errorf("open the log: %w", err)
	}
	defer logFile.Close()

	run := &upRun{UpOptions: options, prepared: p, identity: identity, log: slog.New(slog.NewTextHandler(logFile, nil))}
	run.servers.Log = run.log
	defer run.servers.Close()
	return run.run(ctx)
}

type upRun struct {
	UpOptions
	prepared
	identity string
	log      *slog.Logger
	servers  web.Servers
}

func (u *upRun) run(ctx context.Context) error {
	if u.Record.Owner == harvester.OwnerCluster {
		// A newer Furrow does the work itself, and hands over to its own coordinator once that has proved itself.
		if err := u.followCluster(ctx, u.UpOptions, true); !errors.Is(err, errOursToDo) {
			return err
		}
		if _, err := u.takeBack(ctx, u.identity); err != nil {
			return err
		}
		if err := u.accept(ctx, u.UpOptions); err != nil {
			return err
		}
	}
	state, err := u.build(ctx)
	u.keepFailedPreflight(state)
	u.dropRestoreData(state.Record)
	if err != nil || state.Record.Owner == harvester.OwnerWorkstation {
		return err
	}
	u.Record = state.Record
	// The registry stays up meanwhile: nodes pull from it until their mirror lists are rewritten.
	return u.followCluster(ctx, u.UpOptions, false)
}

// build runs the loop on the workstation, until the cluster owns itself or the run cannot go on.
func (u *upRun) build(ctx context.Context) (status.State, error) {
	binaries, err := images.Locate(nodeArch)
	if err != nil {
		return status.State{}, err
	}
	imageStore, err := images.Open(u.Dir.Images())
	if err != nil {
		return status.State{}, err
	}
	u.local.Side, u.local.Acting = harvester.OwnerWorkstation, true
	if u.local.ApprovedRemovals, err = approvals(u.Record, u.UpOptions); err != nil {
		return status.State{}, InputError{err}
	}
	if u.Replace != "" {
		u.local.ApprovedReplacements = []string{u.Replace}
	}
	board := snapshot.NewBoard(u.local)
	if err := u.listen(board, imageStore); err != nil {
		return status.State{}, err
	}
	if u.Record.Revision > 0 {
		if err := u.Dir.Store().Put(ctx, u.Record, u.Secrets); err != nil {
			return status.State{}, fmt.Errorf("%w; nothing was changed: free space in the state directory and run this again", err)
		}
	}

	w, err := world.Open(ctx, world.Config{
		Record: u.Record, Secrets: u.Secrets, Board: board, Side: harvester.OwnerWorkstation, Identity: u.identity,
		ChartCache: u.Root.Charts(), Images: imageStore, Binaries: binaries, RegistryPort: u.Record.Ports.Registry,
		RestoreDir: u.Dir.Restore(),
	})
	if err != nil {
		return status.State{}, err
	}
	defer w.Close()
	return engine.Run(ctx, engine.Config{
		Mode: engine.Act, Record: u.Record, Secrets: u.Secrets, Store: u.Dir.Store(),
		Board: board, World: w, Feed: u.Feed, Log: u.log,
	}, func(state status.State) bool {
		return state.Record.Owner == harvester.OwnerCluster || preflightFailed(state) || hasFinding(state, diagnosis.AnotherWriter)
	})
}

// preflightFailed waits for every check to have been tried, so that all blockers are shown at once.
func preflightFailed(state status.State) bool {
	preflight := state.Report.Steps[0]
	if preflight.State == steps.Done || !finding.AnyBlocker(state.Report.Findings) {
		return false
	}
	s := state.Situation()
	return !slices.ContainsFunc(preflight.Actions, func(a steps.Action) bool { return a.Verb != steps.ImportImage && !a.In(s).Tried() })
}

func hasFinding(state status.State, code finding.Code) bool {
	return slices.ContainsFunc(state.Report.Findings, func(f finding.Finding) bool { return f.Code == code })
}
