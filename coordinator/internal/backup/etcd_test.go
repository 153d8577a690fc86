package backup

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"
	"google.golang.org/protobuf/encoding/protowire"
)

// etcdFile writes a snapshot with one revision for each key.
func etcdFile(t *testing.T, keys ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "db")
	db := must(bolt.Open(path, 0o600, nil))
	err := db.Update(func(tx *bolt.Tx) (err error) {
		must(tx.CreateBucket([]byte("meta")))
		revisions := must(tx.CreateBucket([]byte("key")))
		for i, key := range keys {
			revision := append(binary.BigEndian.AppendUint64(nil, uint64(i+1)), "_\x00\x00\x00\x00\x00\x00\x00\x00"...)
			err = errors.Join(err, revisions.Put(revision, protowire.AppendString([]byte{0x0a}, key)))
		}
		return err
	})
	file := must(os.OpenFile(path, os.O_RDWR, 0))
	if err := errors.Join(err, db.Close(), appendChecksum(file), file.Close()); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestPrepareDropsKeysAndMovesTheRevisionAhead(t *testing.T) {
	path := etcdFile(t, "/nodes/cp-1", "/nodes/cp-10", "/pods/furrow/a", "/nodes/cp-1", "/pods/furrow-2/a")
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	if err := Prepare(path, []string{"/nodes/cp-1", "/pods/furrow/"}, now); err != nil {
		t.Fatal(err)
	}
	check := newChecker()
	must(check.Write(must(os.ReadFile(path))))
	if _, err := check.digest(); err != nil || check.size%512 != 32 {
		t.Errorf("etcd would refuse its %d bytes: %v", check.size, err)
	}

	db := must(bolt.Open(path, 0o600, &bolt.Options{ReadOnly: true}))
	defer db.Close()
	tx := must(db.Begin(false))
	defer tx.Rollback() //nolint:errcheck // it only read
	var (
		keys []string
		last []byte
	)
	cursor := tx.Bucket([]byte("key")).Cursor()
	for revision, value := cursor.First(); revision != nil; revision, value = cursor.Next() {
		keys, last = append(keys, keyOf(value)), revision
	}
	if want := []string{"/nodes/cp-10", "/pods/furrow-2/a", ""}; !slices.Equal(keys, want) {
		t.Errorf("keys = %q, want %q", keys, want)
	}
	compacted := tx.Bucket([]byte("meta")).Get([]byte("scheduledCompactRev"))
	if main := binary.BigEndian.Uint64(last); main != uint64(now.UnixMicro()) || !slices.Equal(compacted, last) {
		t.Errorf("the revision is %d, and %x is marked compacted", main, compacted)
	}
}

func TestPrepareRefusesWhatIsNoDatabase(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	if err := os.WriteFile(path, etcdData(64<<10), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := Prepare(path, nil, time.Now()); err == nil {
		t.Error("Prepare accepted noise")
	}
}
