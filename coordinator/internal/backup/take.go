package backup

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"filippo.io/age"
)

// Take streams a snapshot to the shelf, under the name or, if that is empty, under its own.
func Take(ctx context.Context, shelf Shelf, name string, contents Contents, etcd Source, recipients []age.Recipient) (Entry, error) {
	name = cmp.Or(name, contents.Name())
	size, err := shelf.Put(ctx, name, func(out io.Writer) error { return Write(out, contents, etcd, recipients) })
	if err != nil {
		return Entry{}, fmt.Errorf("store a snapshot in %s: %w", shelf.Location(""), err)
	}
	return Entry{Name: name, Location: shelf.Location(name), ClusterID: ClusterID(contents.Record), TakenAt: contents.TakenAt.UTC(), Bytes: size}, nil
}
