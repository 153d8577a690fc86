package workstation

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/statedir"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/harvester"
)

// clusterPatience is how long a cluster that may be dead is asked for its record.
const clusterPatience = 10 * time.Second

// TakenBack says how a take-back went.
type TakenBack struct {
	// Already is true when the workstation was the owner before.
	Already bool
	// Stale says why the cluster's own record could not be read, so that the workstation's copy stands.
	Stale error
}

// TakeBack returns ownership to the workstation. It needs only Harvester, not the cluster.
func TakeBack(ctx context.Context, root statedir.Root, name string) (TakenBack, error) {
	c, lock, err := loadLocked(ctx, root, name, "pivot --back")
	if err != nil {
		return TakenBack{}, err
	}
	defer lock.Release() //nolint:errcheck // the process's end releases it too
	if err := c.usable(); err != nil {
		return TakenBack{}, err
	}
	return c.takeBack(ctx, lock.Identity)
}

// loadLocked reads a cluster under its lock. One that does not exist is refused before a directory is made.
func loadLocked(ctx context.Context, root statedir.Root, name, command string) (Cluster, *statedir.Lock, error) {
	c, err := Load(ctx, root, name)
	if err != nil {
		return c, nil, err
	}
	lock, err := c.Dir.Lock(command)
	if err != nil {
		return c, nil, err
	}
	if c, err = Load(ctx, root, name); err != nil {
		return c, nil, errors.Join(err, lock.Release())
	}
	return c, lock, nil
}

// takeBack seizes the Lease, and stores the newest record that it can get with the workstation as the
// owner and the pivot reopened. It can be repeated after a kill at any point.
func (c *Cluster) takeBack(ctx context.Context, identity string) (TakenBack, error) {
	client, _, err := c.reachHarvester(ctx)
	if err != nil {
		return TakenBack{}, fmt.Errorf("reach Harvester, whose Lease names the owner: %w; nothing was changed", err)
	}
	hold, err := client.Seize(ctx, identity)
	if err != nil {
		return TakenBack{}, fmt.Errorf("take ownership: %w", err)
	}
	defer hold.Release(context.WithoutCancel(ctx)) //nolint:errcheck // a Lease that is not released expires
	if c.Record.Owner == harvester.OwnerWorkstation && c.Record.Epoch == hold.Epoch() {
		return TakenBack{Already: true}, nil
	}

	// The cluster has stopped acting, so its record is final.
	stale := c.adoptClusterRecord(ctx)
	if errors.As(stale, new(*record.NewerFormatError)) {
		return TakenBack{}, errors.Join(stale, hold.Transfer(ctx, harvester.OwnerCluster))
	}
	c.Record = c.Record.Migrated().Clone()
	c.Record.Owner, c.Record.Epoch = harvester.OwnerWorkstation, hold.Epoch()
	steps.ReopenPivot(&c.Record)
	return TakenBack{Stale: stale}, c.Dir.Store().Put(ctx, c.Record, c.Secrets)
}

func (c *Cluster) adoptClusterRecord(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, clusterPatience)
	defer cancel()
	target, err := c.resource(c.Record)
	if err != nil {
		return err
	}
	r, secrets, err := target.Load(ctx)
	if err != nil {
		return err
	}
	if r.UID != c.Record.UID || r.Revision < c.Record.Revision && r.Epoch <= c.Record.Epoch {
		return errors.New("the cluster's record is older than the workstation's")
	}
	// The cluster's credentials for Harvester may be the reason for taking it back.
	c.Record, c.Secrets.Files = r, secrets.Files
	return nil
}
