package backup

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"
	"google.golang.org/protobuf/encoding/protowire"
)

// checker checks a stream in etcd's snapshot format: a database, and then its SHA-256.
type checker struct {
	sum hash.Hash
	// tail holds back the last bytes, which may be the checksum.
	tail []byte
	size int64
}

func newChecker() *checker { return &checker{sum: sha256.New()} }

func (c *checker) Write(p []byte) (int, error) {
	c.size += int64(len(p))
	c.tail = append(c.tail, p...)
	if extra := len(c.tail) - sha256.Size; extra > 0 {
		c.sum.Write(c.tail[:extra])
		c.tail = slices.Delete(c.tail, 0, extra)
	}
	return len(p), nil
}

func (c *checker) digest() (string, error) {
	if c.size <= sha256.Size || !bytes.Equal(c.sum.Sum(nil), c.tail) {
		return "", fmt.Errorf("etcd's %d bytes do not match their checksum", c.size)
	}
	return hex.EncodeToString(c.tail), nil
}

// Prepare changes the etcd snapshot at path, in place, into what a restore starts from.
//
// It drops the keys that start with one of the prefixes or, for a prefix with no slash at its end, are
// equal to it. No API server then ever shows those objects, so nothing can act on them.
//
// It also moves the revision ahead and marks it compacted, as `etcdutl snapshot restore --bump-revision
// --mark-compacted` does and Talos does not. Otherwise the kubelets and controllers that outlived etcd
// would watch from revisions that it has yet to reach, and miss every change until then. The revision
// follows the clock, so that it is also ahead of what an earlier restore of the same snapshot reached.
func Prepare(path string, drop []string, now time.Time) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err == nil {
		err = file.Truncate(info.Size() - sha256.Size)
	}
	if err == nil {
		err = edit(path, drop, now)
	}
	if err == nil {
		err = appendChecksum(file)
	}
	if err != nil {
		return fmt.Errorf("prepare etcd's data: %w", err)
	}
	return nil
}

func edit(path string, drop []string, now time.Time) error {
	db, err := bolt.Open(path, 0o600, &bolt.Options{NoFreelistSync: true})
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bolt.Tx) error {
		revisions, meta := tx.Bucket([]byte("key")), tx.Bucket([]byte("meta"))
		if revisions == nil || meta == nil {
			return errors.New("it is not an etcd database")
		}
		ahead := revisionAhead(revisions, now)
		return errors.Join(dropKeys(revisions, drop), revisions.Put(ahead, []byte{}), meta.Put([]byte("scheduledCompactRev"), ahead))
	})
	return errors.Join(err, db.Close())
}

// revisionAhead is in etcd's form: the main revision in 8 bytes, an underscore, and the sub-revision in 8.
func revisionAhead(revisions *bolt.Bucket, now time.Time) []byte {
	const leastBump = 1_000_000_000
	var latest uint64
	if last, _ := revisions.Cursor().Last(); len(last) >= 8 {
		latest = binary.BigEndian.Uint64(last)
	}
	main := max(latest+leastBump, uint64(max(now.UnixMicro(), 0)))
	return binary.BigEndian.AppendUint64(append(binary.BigEndian.AppendUint64(nil, main), '_'), 0)
}

// dropKeys deletes every revision of the keys, as a compaction does after a delete.
func dropKeys(revisions *bolt.Bucket, drop []string) error {
	var doomed [][]byte
	err := revisions.ForEach(func(revision, value []byte) error {
		key := keyOf(value)
		if slices.ContainsFunc(drop, func(d string) bool { return key == d || strings.HasSuffix(d, "/") && strings.HasPrefix(key, d) }) {
			doomed = append(doomed, bytes.Clone(revision))
		}
		return nil
	})
	for _, revision := range doomed {
		err = errors.Join(err, revisions.Delete(revision))
	}
	return err
}

// keyOf reads the first field of etcd's KeyValue message.
func keyOf(value []byte) string {
	number, kind, length := protowire.ConsumeTag(value)
	if number != 1 || kind != protowire.BytesType {
		return ""
	}
	key, _ := protowire.ConsumeBytes(value[length:])
	return string(key)
}

// appendChecksum first pads the file: etcd looks for a checksum only after a whole number of sectors.
func appendChecksum(file *os.File) error {
	const sector = 512
	sum := sha256.New()
	size, err := io.Copy(sum, file)
	if err != nil {
		return err
	}
	padding := make([]byte, (sector-size%sector)%sector)
	sum.Write(padding)
	if _, err := file.Write(sum.Sum(padding)); err != nil {
		return err
	}
	return file.Sync()
}
