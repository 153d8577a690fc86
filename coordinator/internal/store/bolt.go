package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/furrow-dev/furrow/coordinator/internal/record"
)

const (
	boltBucket     = "cluster"
	boltRecordKey  = "record"
	boltSecretsKey = "secrets"
	boltLockWait   = 10 * time.Second
)

// Bolt is the workstation's store. bbolt locks its file even for readers, so each call opens it anew.
type Bolt struct{ Path string }

// Load implements Store.
func (b Bolt) Load(context.Context) (r record.Record, secrets record.Secrets, err error) {
	if _, err := os.Stat(b.Path); errors.Is(err, fs.ErrNotExist) {
		return r, secrets, ErrNotFound
	}
	db, err := bolt.Open(b.Path, 0o600, &bolt.Options{ReadOnly: true, Timeout: boltLockWait})
	if err != nil {
		return r, secrets, fmt.Errorf("open %s: %w", b.Path, err)
	}
	defer db.Close()

	err = db.View(func(tx *bolt.Tx) error {
		bucket := tx.Bucket([]byte(boltBucket))
		if bucket == nil {
			return ErrNotFound
		}
		if r, err = record.Decode(bucket.Get([]byte(boltRecordKey))); err != nil {
			return err
		}
		return json.Unmarshal(bucket.Get([]byte(boltSecretsKey)), &secrets)
	})
	if err != nil {
		return r, secrets, fmt.Errorf("read %s: %w", b.Path, err)
	}
	return r, secrets, nil
}

// Put implements Store.
func (b Bolt) Put(_ context.Context, r record.Record, secrets record.Secrets) error {
	write := func(bucket *bolt.Bucket) error {
		return errors.Join(putJSON(bucket, boltRecordKey, r), putJSON(bucket, boltSecretsKey, secrets))
	}
	if _, err := os.Stat(b.Path); !errors.Is(err, fs.ErrNotExist) {
		return update(b.Path, write)
	}
	// bbolt does not create a file atomically, and a torn one would never open again.
	draft := b.Path + ".new"
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	if err := update(draft, write); err != nil {
		return err
	}
	if err := os.Rename(draft, b.Path); err != nil {
		return err
	}
	return syncDir(filepath.Dir(b.Path))
}

// Save implements Store.
func (b Bolt) Save(_ context.Context, r record.Record) error {
	if _, err := os.Stat(b.Path); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("write %s: %w", b.Path, ErrNotFound)
	}
	return update(b.Path, func(bucket *bolt.Bucket) error {
		stored, err := record.Decode(bucket.Get([]byte(boltRecordKey)))
		if err != nil {
			return err
		}
		if stored.UID != r.UID || stored.Revision != r.Revision-1 {
			return ErrStale
		}
		return putJSON(bucket, boltRecordKey, r)
	})
}

func update(path string, change func(*bolt.Bucket) error) error {
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: boltLockWait})
	if err != nil {
		return fmt.Errorf("open %s: %w", path, err)
	}
	err = db.Update(func(tx *bolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists([]byte(boltBucket))
		if err != nil {
			return err
		}
		return change(bucket)
	})
	if err = errors.Join(err, db.Close()); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return nil
}

func putJSON[T record.Record | record.Secrets](bucket *bolt.Bucket, key string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return bucket.Put([]byte(key), data)
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
