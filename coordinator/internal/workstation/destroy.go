package workstation

import (
	"context"
	"errors"
	"fmt"

	"github.com/furrow-dev/furrow/coordinator/internal/statedir"
	"github.com/furrow-dev/furrow/harvester"
)

// DestroyOptions are the inputs of Destroy.
type DestroyOptions struct {
	Root statedir.Root
	Name string
	// Approve is shown what is proven ours on Harvester, and returns nil to let it be deleted.
	Approve  func(owned []string) error
	Progress func(line string)
}

// Destroy takes ownership, removes the cluster's VMs and disks, and only then forgets its keys.
func Destroy(ctx context.Context, options DestroyOptions) error {
	c, lock, err := loadLocked(ctx, options.Root, options.Name, "destroy")
	if err != nil {
		return err
	}
	defer lock.Release() //nolint:errcheck // the process's end releases it too

	client, owned, err := c.reachHarvester(ctx)
	if err != nil {
		return fmt.Errorf("list the cluster's VMs: %w; nothing was deleted", err)
	}
	if err := options.Approve(owned); err != nil {
		return err
	}
	if err := c.remove(ctx, client, lock.Identity, options.Progress); err != nil {
		return err
	}
	return c.Dir.Remove()
}

// reachHarvester tries the stored credentials, and then the file that they came from, which may have
// been renewed since. It keeps those that work.
func (c *Cluster) reachHarvester(ctx context.Context) (*harvester.Client, []string, error) {
	try := func(kubeconfig []byte) (*harvester.Client, []string, error) {
		client, err := harvester.Connect(kubeconfig, c.Record.Target())
		if err != nil {
			return nil, nil, err
		}
		owned, err := client.Owned(ctx)
		return client, owned, err
	}
	client, owned, storedErr := try(c.Secrets.HarvesterKubeconfig)
	if storedErr == nil {
		return client, owned, nil
	}
	if file, err := harvester.LoadKubeconfig(c.Record.Spec.ProviderConfig.Harvester.KubeconfigPath); err == nil {
		// The file may by now name another Harvester, where finding nothing would prove nothing.
		if client, owned, err = try(file.Data); err == nil && len(owned) > 0 {
			c.Secrets.HarvesterKubeconfig = file.Data
			return client, owned, nil
		}
	}
	return nil, nil, storedErr
}

func (c Cluster) remove(ctx context.Context, client *harvester.Client, identity string, progress func(string)) error {
	hold, err := client.Seize(ctx, identity)
	switch held, refused := errors.AsType[*harvester.HeldError](err); {
	case refused && held.Foreign:
		// A later cluster of this name has the Lease, so nothing acts for ours. Its VMs are not ours either.
	case err != nil:
		return fmt.Errorf("take ownership: %w; nothing was deleted", err)
	default:
		defer hold.Release(context.WithoutCancel(ctx)) //nolint:errcheck // a Lease that is not released expires
	}

	c.Record.Destroying, c.Record.Owner = true, harvester.OwnerWorkstation
	if err := c.Dir.Store().Put(ctx, c.Record, c.Secrets); err != nil {
		return err
	}
	if err := client.Destroy(ctx, progress); err != nil {
		return fmt.Errorf("%w; run `furrow destroy %s` again to finish", err, c.Dir.Name)
	}
	return nil
}
