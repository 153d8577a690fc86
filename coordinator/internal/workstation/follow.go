package workstation

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strings"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/images"
	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/resource"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/coordinator/internal/store"
	"github.com/furrow-dev/furrow/coordinator/internal/talos"
	"github.com/furrow-dev/furrow/coordinator/internal/world"
	"github.com/furrow-dev/furrow/harvester"
)

const proposeTimeout = 30 * time.Second

// errOursToDo ends the following of a cluster that the workstation owns after all, or must take back to upgrade.
var errOursToDo = errors.New("the workstation must do the work")

// followCluster asks a cluster that owns itself for the spec, and follows it until it is Ready. With
// mayTakeBack it can return errOursToDo instead.
func (c *Cluster) followCluster(ctx context.Context, options UpOptions, mayTakeBack bool) error {
	var (
		proposed bool
		renewal  renewal
		failure  error
		last     status.State
	)
	epoch := c.Record.Epoch
	err := c.watch(ctx, func(state status.State) bool {
		if state.Record.Owner != harvester.OwnerCluster {
			if mayTakeBack && state.Record.Epoch > epoch {
				failure = errOursToDo // a take-back was interrupted
			}
			return failure == nil // else the standby has not heard of the hand-over yet
		}
		last = state
		options.Feed.Publish(state)
		if mayTakeBack && outdated(state.Record) {
			if _, failure = approvals(state.Record, options); failure != nil {
				failure = InputError{failure}
			}
			failure = cmp.Or(failure, errOursToDo)
			return false
		}
		if state.Snapshot.Local.Side != harvester.OwnerCluster {
			return true
		}
		var renewing bool
		if renewing, failure = renewal.follow(ctx, c, state, options.Spec); renewing || failure != nil {
			return failure == nil
		}
		current := len(spec.Changes(state.Record.Spec, options.Spec)) == 0 && !options.replacing(state.Record)
		if !proposed && (!current || state.Snapshot.Local.RefusedChange != "" || len(state.Record.Unapproved()) > 0) {
			proposed, failure = true, c.propose(ctx, state.Record, options)
			return failure == nil
		}
		return !current || state.Report.Phase != status.Ready
	})
	if last.Snapshot.Local.Side == harvester.OwnerCluster {
		// The workstation's copy is what a recovery starts from.
		err = errors.Join(err, c.keepCopy(context.WithoutCancel(ctx), last, options.Files))
	}
	return errors.Join(failure, err)
}

func (c *Cluster) keepCopy(ctx context.Context, state status.State, given spec.Contents) error {
	r := state.Record
	if reflect.DeepEqual(r.Clone(), c.Record.Clone()) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, proposeTimeout)
	defer cancel()
	target, err := c.resource(r)
	if err != nil {
		return err
	}
	held := c.Secrets.Files
	if c.Secrets, err = c.Secrets.WithFiles(ctx, r.Spec, given); err != nil {
		if c.Secrets, err = c.Secrets.WithFiles(ctx, r.Spec, target); err != nil {
			return err
		}
	}
	c.Record = r
	if err := c.Dir.Store().Put(ctx, r, c.Secrets); err != nil || state.Report.Phase != status.Ready {
		return err
	}
	if !maps.EqualFunc(held, c.Secrets.Files, bytes.Equal) {
		if err := target.PruneFiles(ctx, c.Secrets.Files); err != nil {
			return err
		}
	}
	// By now every node's config names the recorded images, and no earlier ones.
	imageStore, err := images.Open(c.Dir.Images())
	if err != nil {
		return err
	}
	return imageStore.Prune(r.Images.Agent, r.Images.Coordinator)
}

func (c Cluster) propose(ctx context.Context, current record.Record, options UpOptions) error {
	target, err := c.resource(current)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, proposeTimeout)
	defer cancel()
	if options.Replace != "" {
		return target.Replace(ctx, options.Replace)
	}
	approved, err := approvals(current, options)
	if err != nil {
		return InputError{err}
	}
	if err = target.PutFiles(ctx, options.Files); err == nil {
		err = target.Propose(ctx, options.Spec, approved)
	}
	if errors.Is(err, store.ErrNotFound) {
		// Somebody deleted the resource. The coordinator still has the record, so put it back.
		if err = target.Restore(ctx, current); err == nil {
			err = target.Propose(ctx, options.Spec, approved)
		}
	}
	if err != nil {
		return fmt.Errorf("send the cluster file to the cluster: %w", err)
	}
	return nil
}

// resource reaches the cluster's FurrowCluster with the cluster's own keys.
func (c Cluster) resource(current record.Record) (resource.Cluster, error) {
	cluster, err := talos.Open(c.Secrets.Talos, current.Spec)
	if err != nil {
		return resource.Cluster{}, err
	}
	client, err := world.KubeClient(cluster, current.ControlPlaneAddresses)
	return resource.Cluster{Kube: client, Name: current.Name()}, err
}

// approvals checks the change, and returns the UIDs of the VMs that it removes.
func approvals(current record.Record, options UpOptions) ([]string, error) {
	next, err := steps.Accept(current, options.Spec)
	if err != nil {
		return nil, err
	}
	var uids, described []string
	for _, name := range next.Unapproved() {
		uids = append(uids, next.Nodes[name].VMUID)
		described = append(described, fmt.Sprintf("%s (UID %s)", name, next.Nodes[name].VMUID))
	}
	if len(uids) > 0 && !options.ApproveRemovals {
		return nil, fmt.Errorf("the cluster file removes %s, with every disk; nothing was changed: pass --yes to approve",
			strings.Join(described, ", "))
	}
	return uids, nil
}
