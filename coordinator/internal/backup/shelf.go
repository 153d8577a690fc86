package backup

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/record"
)

// Shelf is a place that holds snapshots, and perhaps other things: a Directory or a Bucket.
type Shelf interface {
	// Put stores what write writes. The name appears only if write succeeds and all of it is stored.
	Put(ctx context.Context, name string, write func(io.Writer) error) (size int64, err error)
	// Open's error wraps fs.ErrNotExist when there is nothing of that name.
	Open(ctx context.Context, name string) (io.ReadCloser, error)
	// Sizes lists the files whose names start with prefix.
	Sizes(ctx context.Context, prefix string) (map[string]int64, error)
	Delete(ctx context.Context, name string) error
	// Location is a name's path or URL.
	Location(name string) string
}

// Entry is a stored snapshot.
type Entry struct {
	Name     string `json:"name"`
	Location string `json:"location"`
	// ClusterID is the start of the cluster's UID. It tells apart clusters that have had one name.
	ClusterID string    `json:"clusterID"`
	TakenAt   time.Time `json:"takenAt"`
	Bytes     int64     `json:"bytes"`
}

const timeLayout = "20060102T150405.000Z"

// ClusterID is what the names of a cluster's snapshots hold of its UID.
func ClusterID(r record.Record) string { return fmt.Sprintf("%.8s", r.UID) }

// Name is the name of a snapshot's file or object.
func (c Contents) Name() string {
	return fmt.Sprintf("%s-%s-%s.snapshot.age", c.Record.Name(), ClusterID(c.Record), c.TakenAt.UTC().Format(timeLayout))
}

// List returns the snapshots of the clusters of that name, newest first. It goes by their names alone.
func List(ctx context.Context, shelf Shelf, cluster string) ([]Entry, error) {
	sizes, err := shelf.Sizes(ctx, cluster+"-")
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", shelf.Location(""), err)
	}
	pattern := regexp.MustCompile(`^` + regexp.QuoteMeta(cluster) + `-([0-9a-f]{8})-([0-9T.]+Z)\.snapshot\.age$`)
	entries := []Entry{}
	for name, size := range sizes {
		match := pattern.FindStringSubmatch(name)
		if match == nil {
			continue
		}
		if takenAt, err := time.Parse(timeLayout, match[2]); err == nil {
			entries = append(entries, Entry{Name: name, Location: shelf.Location(name), ClusterID: match[1], TakenAt: takenAt, Bytes: size})
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Or(b.TakenAt.Compare(a.TakenAt), cmp.Compare(a.Name, b.Name)) })
	return entries, nil
}

// Prune deletes all but the newest keep of the cluster's own snapshots, and returns those that it deleted.
// One that is dated after now is left and not counted, so that a wrong clock cannot push out the true newest.
func Prune(ctx context.Context, shelf Shelf, r record.Record, keep int, now time.Time) ([]Entry, error) {
	entries, err := List(ctx, shelf, r.Name())
	if err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(entries, func(e Entry) bool { return e.ClusterID != ClusterID(r) || e.TakenAt.After(now) })
	old := entries[min(max(keep, 1), len(entries)):]
	for i, entry := range old {
		if err := shelf.Delete(ctx, entry.Name); err != nil {
			return old[:i], fmt.Errorf("delete %s: %w", entry.Location, err)
		}
	}
	return old, nil
}
