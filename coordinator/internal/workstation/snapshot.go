package workstation

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"filippo.io/age"

	"github.com/furrow-dev/furrow/coordinator/internal/backup"
	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/statedir"
	"github.com/furrow-dev/furrow/coordinator/internal/talos"
	"github.com/furrow-dev/furrow/coordinator/internal/world"
	"github.com/furrow-dev/furrow/harvester"
)

// UnsafeError reports that the cluster is in no state for what was asked. Nothing was changed.
type UnsafeError struct{ Message string }

func (e UnsafeError) Error() string { return e.Message }

// SnapshotOptions are the inputs of Snapshot.
type SnapshotOptions struct {
	Root statedir.Root
	Name string
	// To is a directory or a new file. When empty it is the spec's bucket, or else the working directory.
	To string
	// Keep, if not zero, is how many snapshots stay. Otherwise only a bucket has a limit, which is the spec's.
	Keep int
	// Recipients is given those of the spec, which may be none.
	Recipients func(listed []age.Recipient) ([]age.Recipient, error)
	Warn       func(line string)
}

// Taken is a new snapshot, and the old ones that made way for it.
type Taken struct {
	backup.Entry
	Deleted []backup.Entry `json:"deleted"`
}

// Snapshot stores etcd's data with the cluster's current record and secrets. It changes nothing in the cluster.
// If only the deletion of old snapshots fails, it returns the new one with the error.
func Snapshot(ctx context.Context, options SnapshotOptions) (taken Taken, err error) {
	c, etcd, err := currentWithEtcd(ctx, options)
	if err != nil {
		return taken, err
	}
	recipients, err := c.Record.Spec.Backup.Encryption()
	if err == nil {
		recipients, err = options.Recipients(recipients)
	}
	if err != nil {
		return taken, err
	}
	shelf, name, keep, err := c.destination(ctx, options)
	if err != nil {
		return taken, err
	}
	contents := backup.Contents{TakenAt: time.Now(), Record: c.Record, Secrets: c.Secrets}
	taken.Deleted = []backup.Entry{}
	taken.Entry, err = backup.Take(ctx, shelf, name, contents, etcd, recipients)
	if errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrPermission) {
		return taken, InputError{fmt.Errorf("%w; nothing was replaced: pass another --to", err)}
	}
	if err != nil || keep == 0 {
		return taken, err
	}
	deleted, err := backup.Prune(ctx, shelf, c.Record, keep, time.Now())
	taken.Deleted = append(taken.Deleted, deleted...)
	return taken, err
}

// currentWithEtcd prefers the cluster's own record and secrets to the workstation's copy, which may be old.
func currentWithEtcd(ctx context.Context, options SnapshotOptions) (Cluster, backup.Source, error) {
	c, err := Load(ctx, options.Root, options.Name)
	if err != nil {
		return c, nil, err
	}
	state, err := Current(ctx, options.Root, options.Name)
	if err != nil {
		return c, nil, err
	}
	cluster, err := talos.Open(c.Secrets.Talos, c.Record.Spec)
	if err != nil {
		return c, nil, err
	}
	etcd, err := world.EtcdSource(ctx, cluster, state.Situation())
	if err != nil {
		return c, nil, UnsafeError{fmt.Sprintf("%s, so no snapshot was taken: `furrow status %s` says why", err, options.Name)}
	}
	if state.Record.Owner != harvester.OwnerCluster {
		return c, etcd, nil
	}
	if r, secrets, err := c.loadFromCluster(ctx, state.Record); err == nil {
		c.Record, c.Secrets = r, secrets
	} else {
		options.Warn(fmt.Sprintf("The snapshot holds this workstation's copy of the record, which may be old, since the cluster's cannot be read: %s", err))
	}
	return c, etcd, nil
}

func (c Cluster) loadFromCluster(ctx context.Context, current record.Record) (record.Record, record.Secrets, error) {
	ctx, cancel := context.WithTimeout(ctx, proposeTimeout)
	defer cancel()
	source, err := c.resource(current)
	if err != nil {
		return record.Record{}, record.Secrets{}, err
	}
	return source.Load(ctx)
}

func (c Cluster) destination(ctx context.Context, options SnapshotOptions) (shelf backup.Shelf, name string, keep int, err error) {
	to, settings := options.To, c.Record.Spec.Backup
	switch {
	case to == "" && !settings.S3.IsZero():
		if options.Keep != 0 {
			settings.Keep = options.Keep
		}
		shelf, err = backup.OpenBucket(ctx, settings.S3, c.Secrets.Files)
		return shelf, "", settings.Kept(), err
	case strings.Contains(to, "://"):
		return nil, "", 0, InputError{errors.New("--to takes a file or a directory: name a bucket under backup.s3 in the cluster file")}
	case to == "" || strings.HasSuffix(to, "/") || isDirectory(to):
		return backup.Directory(filepath.Clean(to)), "", options.Keep, nil
	case options.Keep != 0:
		return nil, "", 0, InputError{fmt.Errorf("--keep needs a directory, and %s is none: end it with a slash", to)}
	}
	return backup.Directory(filepath.Dir(to)), filepath.Base(to), 0, nil
}

func isDirectory(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// Search says where a cluster's snapshots are looked for.
type Search struct {
	Root statedir.Root
	Name string
	// From is a file, a directory or a name in the bucket. When empty it is the bucket.
	From string
	// File, if set, names the bucket in place of the state directory's record.
	File *spec.File
}

// Snapshots lists the snapshots in a directory or the bucket, newest first. It needs no cluster.
func Snapshots(ctx context.Context, search Search) ([]backup.Entry, error) {
	if search.From != "" && !isDirectory(search.From) {
		return nil, InputError{fmt.Errorf("--from: %s is not a directory", search.From)}
	}
	shelf, _, err := search.shelf(ctx)
	if err != nil {
		return nil, err
	}
	return backup.List(ctx, shelf, search.Name)
}

// shelf also returns the snapshot's name, if From gives one.
func (s Search) shelf(ctx context.Context) (_ backup.Shelf, name string, err error) {
	if _, err := s.Root.Cluster(s.Name); err != nil {
		return nil, "", InputError{err}
	}
	if isDirectory(s.From) {
		return backup.Directory(s.From), "", nil
	}
	s3, files, err := s.bucket(ctx)
	if _, statErr := os.Stat(s.From); statErr == nil || s.From != "" && s3.IsZero() {
		return backup.Directory(filepath.Dir(s.From)), filepath.Base(s.From), nil
	} else if err != nil {
		return nil, "", err
	}
	if s3.IsZero() {
		return nil, "", InputError{fmt.Errorf("no bucket is known for %s: pass --from with a path, or -f with a cluster file that has backup.s3", s.Name)}
	}
	bucket, err := backup.OpenBucket(ctx, s3, files)
	if err != nil {
		return nil, "", err
	}
	if name = strings.TrimPrefix(s.From, bucket.Location("")); strings.Contains(name, "/") {
		return backup.Directory(filepath.Dir(name)), filepath.Base(name), nil
	}
	return bucket, name, nil
}

func (s Search) bucket(ctx context.Context) (spec.S3, spec.Files, error) {
	if s.File != nil {
		return s.File.Spec.Backup.S3, s.File.Contents, nil
	}
	c, err := Load(ctx, s.Root, s.Name)
	if errors.As(err, new(NotFoundError)) {
		err = nil
	}
	return c.Record.Spec.Backup.S3, c.Secrets.Files, err
}

// find picks the snapshot that From names, or else the newest. local is zero when there is no record.
func (s Search) find(ctx context.Context, local record.Record) (backup.Shelf, string, error) {
	shelf, name, err := s.shelf(ctx)
	if err != nil || name != "" {
		return shelf, name, err
	}
	entries, err := backup.List(ctx, shelf, s.Name)
	if err != nil {
		return nil, "", err
	}
	for _, entry := range entries {
		if local.UID == "" && entry.ClusterID != entries[0].ClusterID {
			return nil, "", InputError{fmt.Errorf("%s has snapshots of more than one cluster named %s: pass --from with one that `furrow snapshots` lists",
				shelf.Location(""), s.Name)}
		}
		if name == "" && (local.UID == "" || entry.ClusterID == backup.ClusterID(local)) {
			name = entry.Name
		}
	}
	if name == "" {
		return nil, "", NotFoundError{fmt.Sprintf("%s has no snapshot of cluster %s: pass --from with a file", shelf.Location(""), s.Name)}
	}
	return shelf, name, nil
}
