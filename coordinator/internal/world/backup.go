package world

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/backup"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/coordinator/internal/talos"
)

// EtcdSource streams etcd's snapshot from a control plane that is fit to give one.
func EtcdSource(ctx context.Context, cluster *talos.Cluster, s *situation.Situation) (backup.Source, error) {
	node, ok := steps.SnapshotSource(s)
	if !ok {
		return nil, errors.New("no control plane's etcd member answers")
	}
	return func(to io.Writer) error { return cluster.Snapshot(ctx, target(node), to) }, nil
}

func (w *World) takeSnapshot(ctx context.Context, s *situation.Situation) error {
	contents := backup.Contents{TakenAt: time.Now(), Record: s.Record, Secrets: w.Secrets}
	// The spec, and with it the files, may have changed since the secrets were loaded.
	contents.Secrets.Files = spec.Contents{}
	for _, file := range s.Spec.LocalFiles() {
		content, err := w.Files.Read(ctx, file)
		if err != nil {
			return err
		}
		contents.Secrets.Files[file.SHA256] = content
	}
	recipients, err := s.Spec.Backup.Encryption()
	if err != nil {
		return err
	}
	etcd, err := EtcdSource(ctx, w.talos, s)
	if err != nil {
		return err
	}
	bucket, err := backup.OpenBucket(ctx, s.Spec.Backup.S3, contents.Secrets.Files)
	if err != nil {
		return err
	}
	defer bucket.Close()
	_, err = backup.Take(ctx, bucket, "", contents, etcd, recipients)
	return err
}

func (w *World) pruneSnapshots(ctx context.Context, s *situation.Situation) error {
	bucket, err := backup.OpenBucket(ctx, s.Spec.Backup.S3, w.Files)
	if err != nil {
		return err
	}
	defer bucket.Close()
	_, err = backup.Prune(ctx, bucket, s.Record, s.Spec.Backup.Kept(), time.Now())
	return err
}

func (w *World) recoverEtcd(ctx context.Context, s *situation.Situation, node situation.Node) error {
	data, err := os.Open(backup.DataPath(w.RestoreDir, s.Record.Restore))
	if err != nil {
		return fmt.Errorf("%w; run `furrow restore` again, with the snapshot of %s", err, s.Record.Restore.TakenAt.Format(time.RFC3339))
	}
	defer data.Close()
	return w.talos.Recover(ctx, target(node), data)
}

func (w *World) rejoin(ctx context.Context, s *situation.Situation, node situation.Node) error {
	return w.talos.Rejoin(ctx, target(node), s.Record.Endpoint(), !node.Registered)
}
