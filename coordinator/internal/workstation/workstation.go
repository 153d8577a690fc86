// Package workstation does what the operator's commands ask, from the state directory: it is the
// management plane until the pivot, and a client of the cluster afterwards.
package workstation

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/furrow-dev/furrow/coordinator/internal/engine"
	"github.com/furrow-dev/furrow/coordinator/internal/pki"
	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/statedir"
	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/coordinator/internal/store"
	"github.com/furrow-dev/furrow/coordinator/internal/talos"
	"github.com/furrow-dev/furrow/coordinator/internal/version"
	"github.com/furrow-dev/furrow/coordinator/internal/world"
	"github.com/furrow-dev/furrow/harvester"
)

// InputError is a mistake in what the operator gave.
type InputError struct{ Err error }

func (e InputError) Error() string { return e.Err.Error() }
func (e InputError) Unwrap() error { return e.Err }

// NotFoundError reports something that does not exist, or not yet.
type NotFoundError struct{ Message string }

func (e NotFoundError) Error() string { return e.Message }

// Cluster is a cluster's record and secrets, and where they are kept.
type Cluster struct {
	Dir     statedir.Cluster
	Record  record.Record
	Secrets record.Secrets
}

// Load reads the named cluster from the state directory.
func Load(ctx context.Context, root statedir.Root, name string) (Cluster, error) {
	dir, err := root.Cluster(name)
	if err != nil {
		return Cluster{}, InputError{err}
	}
	c := Cluster{Dir: dir}
	c.Record, c.Secrets, err = dir.Store().Load(ctx)
	if errors.Is(err, store.ErrNotFound) {
		known := "It holds no cluster: create one with `furrow up -f FILE`, or pass the --state-dir that was used."
		if names := root.Names(); len(names) > 0 {
			known = "It holds: " + strings.Join(names, ", ") + "."
		}
		return c, NotFoundError{fmt.Sprintf("no cluster %q in %s. %s", name, root, known)}
	}
	return c, err
}

// prepared is a cluster with a cluster file applied to it, in memory only.
type prepared struct {
	Cluster
	// stored is the record as it was found. Its revision is 0 for a new cluster.
	stored record.Record
	// local holds what the Harvester kubeconfig says of itself.
	local snapshot.Local
}

// usable refuses a cluster that only another destroy may touch.
func (c Cluster) usable() error {
	if c.Record.Destroying {
		return InputError{fmt.Errorf("cluster %s is partly destroyed: finish with `furrow destroy %[1]s`, then run this again", c.Dir.Name)}
	}
	return nil
}

func prepare(ctx context.Context, options UpOptions) (prepared, error) {
	c, err := Load(ctx, options.Root, options.Spec.Cluster.Name)
	if errors.As(err, new(NotFoundError)) {
		c.Record, err = record.New(options.Spec), nil
	}
	if err != nil {
		return prepared{}, err
	}
	p := prepared{Cluster: c, stored: c.Record}
	if err := c.usable(); err != nil || c.Record.Owner == harvester.OwnerCluster {
		return p, err
	}
	return p, p.accept(ctx, options)
}

// accept applies the cluster file to a cluster that the workstation owns.
func (p *prepared) accept(ctx context.Context, options UpOptions) (err error) {
	kubeconfig, err := harvester.LoadKubeconfig(options.Spec.ProviderConfig.Harvester.KubeconfigPath)
	switch {
	case err == nil:
		p.Secrets.HarvesterKubeconfig = kubeconfig.Data
		p.local = snapshot.Local{ExecPlugin: kubeconfig.ExecPlugin, InsecureHarvester: kubeconfig.Insecure}
	case p.Record.Epoch <= 1: // credentials that have been through a pivot need no file
		return InputError{fmt.Errorf("providerConfig.harvester.kubeconfigPath: %w", err)}
	}
	if outdated(p.Record) {
		p.Record.Images.Agent, p.Record.Images.Coordinator = "", ""
	}
	if p.Record, err = steps.Accept(p.Record, options.Spec); err != nil {
		return InputError{err}
	}
	if p.Secrets, err = p.Secrets.WithFiles(ctx, options.Spec, options.Files); err != nil {
		return InputError{err}
	}
	return nil
}

// outdated reports whether this Furrow is newer than the one that the cluster's images hold.
func outdated(r record.Record) bool {
	return r.Images.Coordinator != "" && (r.Format < record.Format || version.Committed().After(r.Images.Committed))
}

// makeKeys gives a new cluster its keys, which takes a second or more.
func (p *prepared) makeKeys() (err error) {
	if p.Record.Revision > 0 {
		return nil
	}
	if p.Secrets.Talos, err = talos.NewSecrets(p.Record.Spec.Talos.Version); err != nil {
		return err
	}
	p.Secrets.GossipKey = pki.NewGossipKey()
	p.Secrets.Authority, err = pki.NewAuthority(p.Record.UID)
	return err
}

// look runs the loop without changing anything, until finished accepts a state.
func (c Cluster) look(ctx context.Context, mode engine.Mode, local snapshot.Local, finished func(status.State) bool) (status.State, error) {
	local.Side = harvester.OwnerWorkstation
	board := snapshot.NewBoard(local)
	// With no cache directory the charts stay in memory, and the disk is left as it was.
	w, err := world.Open(ctx, world.Config{Record: c.Record, Secrets: c.Secrets, Board: board, Side: local.Side})
	if err != nil {
		return status.State{}, err
	}
	defer w.Close()
	return engine.Run(ctx, engine.Config{
		Mode: mode, Record: c.Record, Board: board, World: w, Feed: status.NewFeed(), Log: slog.New(slog.DiscardHandler),
	}, finished)
}
