package workstation

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"filippo.io/age"

	"github.com/furrow-dev/furrow/coordinator/internal/backup"
	"github.com/furrow-dev/furrow/coordinator/internal/images"
	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/coordinator/internal/talos"
	"github.com/furrow-dev/furrow/harvester"
)

// RestoreOptions are the inputs of Restore.
type RestoreOptions struct {
	Search
	Identities []age.Identity
	// HarvesterKubeconfig, if set, is the path of credentials to use in place of the stored ones.
	HarvesterKubeconfig string
	// Approved lets the control plane VMs that still exist be deleted.
	Approved       bool
	MetricsAddress string
	// Progress is told what happens before the loop starts, and Feed gets the loop's states.
	Progress func(line string)
	Feed     *status.Feed
}

// restoreRun is a restore up to the point where it is an ordinary `up`.
type restoreRun struct {
	RestoreOptions
	// local is the state directory's copy. Its record is zero when there is none.
	local    Cluster
	identity string
	taken    backup.Contents
	restore  record.Restore
	// draft is the path of etcd's data as it was in the snapshot.
	draft string
}

// Restore makes new control planes from a snapshot, and returns as Up does. It changes nothing until the whole
// snapshot has been checked. Run again with the same snapshot, it carries on.
func Restore(ctx context.Context, options RestoreOptions) error {
	dir, err := options.Root.Cluster(options.Name)
	if err != nil {
		return InputError{err}
	}
	lock, err := dir.Lock("restore")
	if err != nil {
		return err
	}
	defer lock.Release() //nolint:errcheck // the process's end releases it too

	r := &restoreRun{RestoreOptions: options, identity: lock.Identity, draft: filepath.Join(dir.Restore(), "draft")}
	if r.local, err = Load(ctx, options.Root, options.Name); err != nil && !errors.As(err, new(NotFoundError)) {
		return err
	}
	p, err := r.begin(ctx)
	_ = os.Remove(r.draft) // it is still there only if the restore did not begin
	if err != nil {
		return err
	}
	return runUp(ctx, UpOptions{Root: options.Root, Spec: p.Record.Spec, MetricsAddress: options.MetricsAddress, Feed: options.Feed}, p, lock.Identity)
}

// begin returns the cluster as the loop is to find it.
func (r *restoreRun) begin(ctx context.Context) (prepared, error) {
	if err := r.fetch(ctx); err != nil {
		return prepared{}, err
	}
	if err := r.checkOrigin(); err != nil {
		return prepared{}, InputError{err}
	}
	site, err := r.reach(ctx)
	if err != nil {
		return prepared{}, err
	}
	alive, err := r.signOfLife(ctx, site.State)
	if err != nil {
		return prepared{}, err
	}
	p := prepared{Cluster: r.local, stored: r.local.Record, local: site.local}
	switch {
	case r.resumes(site.State, alive != ""):
		r.Progress("Carrying on with the restore that began at " + p.Record.Restore.StartedAt.Format(time.RFC3339))
		p.Secrets.HarvesterKubeconfig = site.kubeconfig
		if p.Record.Bootstrap.Latched {
			return p, nil
		}
		return p, r.keepData(p.Record)
	case alive != "":
		return p, UnsafeError{fmt.Sprintf("cluster %s is alive: %s. Nothing was changed. To replace one control plane, use `furrow node replace`; "+
			"to go back to the snapshot all the same, stop every control plane VM first", r.Name, alive)}
	}
	if err := r.approve(site.State); err != nil {
		return p, InputError{err}
	}
	if _, err := images.Locate(nodeArch); err != nil {
		return p, err
	}
	p.Secrets = r.taken.Secrets
	p.Secrets.HarvesterKubeconfig = site.kubeconfig
	p.Record = backup.Restored(r.taken.Record, r.local.Record, site.State, r.restore)
	if err := r.keepData(p.Record); err != nil {
		return p, err
	}
	err = r.clearWay(ctx, site, &p.Cluster)
	p.stored = p.Record
	return p, err
}

// fetch reads the snapshot to its end, which is what proves it whole.
func (r *restoreRun) fetch(ctx context.Context) error {
	shelf, name, err := r.find(ctx, r.local.Record)
	if err != nil {
		return err
	}
	in, err := shelf.Open(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return NotFoundError{fmt.Sprintf("there is no snapshot %s: `furrow snapshots %s` lists them", shelf.Location(name), r.Name)}
	} else if err != nil {
		return fmt.Errorf("open %s: %w", shelf.Location(name), err)
	}
	defer in.Close()
	if err := os.MkdirAll(filepath.Dir(r.draft), 0o700); err != nil {
		return err
	}
	out, err := os.OpenFile(r.draft, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	r.taken, r.restore.SHA256, err = backup.Read(in, out, r.Identities)
	if err = errors.Join(err, out.Close()); errors.As(err, new(*backup.UnreadableError)) {
		return InputError{fmt.Errorf("read %s: %w", shelf.Location(name), err)}
	} else if err != nil {
		return fmt.Errorf("read %s: %w", shelf.Location(name), err)
	}
	r.restore.TakenAt, r.restore.StartedAt = r.taken.TakenAt, time.Now().UTC().Round(0)
	r.Progress(fmt.Sprintf("Snapshot %s, taken at %s, is whole", shelf.Location(name), r.taken.TakenAt.Format(time.RFC3339)))
	return nil
}

func (r *restoreRun) checkOrigin() error {
	taken, local := r.taken.Record, r.local.Record
	if _, err := talos.Open(r.taken.Secrets.Talos, taken.Spec); err != nil {
		return fmt.Errorf("the keys in the snapshot are damaged: %w", err)
	}
	switch {
	case taken.Name() != r.Name:
		return fmt.Errorf("the snapshot is of cluster %s, not %s: a restore cannot rename a cluster", taken.Name(), r.Name)
	case local.UID == "":
		return nil
	case local.UID != taken.UID || !bytes.Equal(r.local.Secrets.Talos, r.taken.Secrets.Talos):
		return fmt.Errorf("%s holds the keys of another cluster named %s: use one of its snapshots, or another --state-dir", r.Root, r.Name)
	case local.Destroying:
		return fmt.Errorf("cluster %s is partly destroyed: finish with `furrow destroy %[1]s`, then run this again", r.Name)
	}
	return nil
}

// resumes reports whether this state directory has an unfinished restore of this snapshot that can still
// succeed: its first control plane has not been lost in turn.
func (r *restoreRun) resumes(seen harvester.State, alive bool) bool {
	local := r.local.Record
	if local.Restore.SHA256 != r.restore.SHA256 || local.Done(steps.Mirrors.Name()) {
		return false
	}
	first := local.Nodes[local.Bootstrap.Node]
	vm, exists := seen.VMs[local.Bootstrap.Node]
	switch {
	case !exists:
		return first.VMUID == "" && seen.Lease.Epoch == local.Epoch
	case !vm.Ours || vm.Incarnation != first.Incarnation:
		return false
	}
	return alive || seen.Lease.Owner == harvester.OwnerWorkstation && (vm.Running || !local.Bootstrap.Latched)
}

func (r *restoreRun) approve(seen harvester.State) error {
	var lines []byte
	for _, name := range backup.ControlPlanes(r.taken.Record, seen) {
		vm := seen.VMs[name]
		lines = fmt.Appendf(lines, "  delete VM %s (UID %s, %s) with every disk\n", name, vm.UID, vm.Status)
		if vm.Running {
			lines = fmt.Appendf(lines, "    it runs: be sure that it is broken, and not only cut off from this machine\n")
		}
	}
	if !seen.Lease.Exists {
		lines = fmt.Appendf(lines, "  make the cluster anew on a Harvester that does not know it; be sure that it runs on no other\n")
	}
	if len(lines) == 0 {
		return nil
	}
	if !r.Approved {
		return fmt.Errorf("the restore would:\n%sNothing was changed: pass --yes to approve", lines)
	}
	r.Progress(fmt.Sprintf("Approved:\n%s", bytes.TrimRight(lines, "\n")))
	return nil
}

// keepData prepares etcd's data, and puts it where the etcd step looks for it.
func (r *restoreRun) keepData(restored record.Record) error {
	if err := backup.Prepare(r.draft, backup.StaleKeys(r.taken.Record, restored), time.Now()); err != nil {
		return err
	}
	return os.Rename(r.draft, backup.DataPath(filepath.Dir(r.draft), restored.Restore))
}

// clearWay takes ownership, deletes the old control planes, and stores the record. That comes last, so no
// loop ever takes an old VM for a new one, and a run that is killed before it simply starts over.
func (r *restoreRun) clearWay(ctx context.Context, site site, c *Cluster) error {
	r.Progress("Taking ownership")
	hold, err := site.client.Seize(ctx, r.identity)
	if err != nil {
		return fmt.Errorf("take ownership: %w; nothing was deleted", err)
	}
	defer hold.Release(context.WithoutCancel(ctx)) //nolint:errcheck // a Lease that is not released expires
	for _, name := range backup.ControlPlanes(c.Record, site.State) {
		r.Progress("Deleting " + name)
		vm := site.VMs[name]
		if err := site.client.RemoveIncarnation(hold.Context(), name, vm.Incarnation, vm.UID); err != nil {
			return fmt.Errorf("%w; run the same command to go on", err)
		}
	}
	c.Record.Epoch = hold.Epoch()
	return c.Dir.Store().Put(ctx, c.Record, c.Secrets)
}

// dropRestoreData deletes the decrypted data once etcd has it.
func (c Cluster) dropRestoreData(r record.Record) {
	if r.Done(steps.Etcd.Name()) {
		_ = os.RemoveAll(c.Dir.Restore()) // the next run tries again
	}
}
