// Package store keeps a cluster's record and secrets: in bbolt on the workstation, and in a custom
// resource and a Secret after the pivot.
package store

import (
	"context"
	"errors"

	"github.com/furrow-dev/furrow/coordinator/internal/record"
)

// ErrNotFound reports a store that holds no record.
var ErrNotFound = errors.New("no record")

// ErrStale reports a save that does not follow the stored revision.
var ErrStale = errors.New("the stored record was changed by another process")

// Store holds one cluster's record and secrets.
type Store interface {
	// Load returns ErrNotFound until Put has succeeded.
	Load(ctx context.Context) (record.Record, record.Secrets, error)
	// Put stores both, whatever was there. A record is never visible without its secrets.
	Put(ctx context.Context, r record.Record, secrets record.Secrets) error
	// Save replaces the record, whose revision must be one more than the stored one.
	Save(ctx context.Context, r record.Record) error
}
