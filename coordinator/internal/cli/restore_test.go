package cli

import (
	"crypto/sha256"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"filippo.io/age"

	"github.com/furrow-dev/furrow/coordinator/internal/backup"
	"github.com/furrow-dev/furrow/coordinator/internal/statedir"
)

// Each of these ends before Harvester is asked: the snapshot holds no credentials for it.
func TestRestoreRefusesBadInput(t *testing.T) {
	o := newOperator(t)
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		t.Fatal(err)
	}
	key, shelf, other := o.write("key", identity.String()), filepath.Join(o.home, "shelf"), filepath.Join(o.home, "other")
	take := func(root string) backup.Entry {
		c := o.stored(statedir.Root(root))
		c.Secrets.HarvesterKubeconfig = nil
		entry, err := backup.Take(t.Context(), backup.Directory(shelf), "", backup.Contents{TakenAt: time.Now(), Record: c.Record, Secrets: c.Secrets},
			func(to io.Writer) error {
				sum := sha256.Sum256([]byte("etcd"))
				_, err := to.Write(append([]byte("etcd"), sum[:]...))
				return err
			}, []age.Recipient{identity.Recipient()})
		if err != nil {
			t.Fatal(err)
		}
		return entry
	}
	first := take(filepath.Join(o.home, "lost"))
	take(other)
	whole, err := os.ReadFile(first.Location)
	if err != nil {
		t.Fatal(err)
	}

	if listed := o.run(0, "", "snapshots", "demo", "--from", shelf); !strings.Contains(listed, first.Name) {
		t.Errorf("listed:\n%s", listed)
	}
	o.run(2, "no bucket is known", "snapshots", "demo")
	o.run(2, "keep nothing", "snapshot", "demo", "--keep", "0")
	o.run(3, "no cluster", "snapshot", "demo")
	restore := func(code int, mention, name, from string, args ...string) {
		t.Helper()
		o.run(code, mention, append([]string{"restore", name, "--yes", "-i", key, "--from", from}, args...)...)
	}
	restore(3, "there is no snapshot", "demo", filepath.Join(shelf, "absent"))
	restore(3, "has no snapshot of cluster", "demo", o.home)
	restore(2, "more than one cluster", "demo", shelf)
	restore(2, "damaged or cut short", "demo", o.write("cut", string(whole[:len(whole)-1])))
	restore(2, "cannot rename", "another", first.Location)
	restore(2, "keys of another cluster", "demo", first.Location, "--state-dir", other)
	restore(2, "--harvester-kubeconfig", "demo", first.Location, "--harvester-kubeconfig", filepath.Join(o.home, "absent"))
	restore(4, "--harvester-kubeconfig", "demo", first.Location)
	o.run(2, "other keys", "restore", "demo", "--from", first.Location, "--passphrase-file", o.write("passphrase", "guess"))
	if left, _ := filepath.Glob(filepath.Join(o.home, ".furrow", "clusters", "*", "restore", "*")); len(left) > 0 {
		t.Errorf("decrypted data was left: %v", left)
	}
	o.run(3, "It holds no cluster", "status", "demo")
}
