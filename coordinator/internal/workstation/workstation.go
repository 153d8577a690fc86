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
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/statedir"
	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/coordinator/internal/store"
	"github.com/furrow-dev/furrow/coordinator/internal/talos"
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

func prepare(ctx context.Context, root statedir.Root, wanted spec.Spec) (prepared, error) {
	c, err := Load(ctx, root, wanted.Cluster.Name)
	if errors.As(err, new(NotFoundError)) {
		c.Record, err = record.New(wanted), nil
	}
	if err != nil {
		return prepared{}, err
	}
	p := prepared{Cluster: c, stored: c.Record}
	if c.Record.Destroying {
		return p, InputError{fmt.Errorf("cluster %s is partly destroyed: finish with `furrow destroy %[1]s`, then run this again", c.Dir.Name)}
	}
	if c.Record.Owner == harvester.OwnerCluster {
		return p, nil
	}

	path := wanted.ProviderConfig.Harvester.KubeconfigPath
	kubeconfig, err := harvester.LoadKubeconfig(path)
	if err != nil {
		return p, InputError{fmt.Errorf("providerConfig.harvester.kubeconfigPath: %w", err)}
	}
	p.Secrets.HarvesterKubeconfig, p.local = kubeconfig.Data, snapshot.Local{ExecPlugin: kubeconfig.ExecPlugin, InsecureHarvester: kubeconfig.Insecure}
	if p.Record, err = steps.Accept(c.Record, wanted); err != nil {
		return p, InputError{err}
	}
	return p, nil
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
