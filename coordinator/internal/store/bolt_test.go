package store

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	bolt "go.etcd.io/bbolt"

	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/talos"
)

// format1 returns a store with the record of a lab's HA cluster after its pivot.
func format1(t *testing.T) Bolt {
	t.Helper()
	return fixture(t, "format-1")
}

// fixture returns a store that a lab's run wrote. The files must never change: every later version has to
// open them. Their keys guard nothing.
func fixture(t *testing.T, name string) Bolt {
	t.Helper()
	packed, err := os.ReadFile("testdata/" + name + ".db.gz")
	if err != nil {
		t.Fatal(err)
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		t.Fatal(err)
	}
	data, err := io.ReadAll(unzipped)
	store := Bolt{Path: filepath.Join(t.TempDir(), "record.db")}
	if err = errors.Join(err, os.WriteFile(store.Path, data, 0o600)); err != nil {
		t.Fatal(err)
	}
	return store
}

func load(t *testing.T, store Bolt) (record.Record, record.Secrets) {
	t.Helper()
	r, secrets, err := store.Load(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return r, secrets
}

// stored returns a key's JSON, decoded without a schema.
func stored(t *testing.T, store Bolt, key string) (value map[string]any) {
	t.Helper()
	err := update(store.Path, func(bucket *bolt.Bucket) error { return json.Unmarshal(bucket.Get([]byte(key)), &value) })
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func TestFormat1OpensWhole(t *testing.T) {
	old := format1(t)
	r, secrets := load(t, old)
	if len(r.ControlPlaneAddresses()) != 3 || len(r.Nodes) != 5 || !r.Bootstrap.Latched || !r.Done("pivot") || r.Owner != "cluster" {
		t.Errorf("record = %+v", r)
	}
	if _, err := talos.Open(secrets.Talos, r.Spec); err != nil {
		t.Error(err)
	}
	if _, err := secrets.Authority.CoordinatorCertificate(); err != nil {
		t.Error(err)
	}
	wantRoundTrip(t, old)
}

func TestFormat2OpensWhole(t *testing.T) {
	addons, roll := fixture(t, "format-2-addons"), fixture(t, "format-2-roll")
	if r, _ := load(t, addons); len(r.Spec.Addons.Charts) != 1 || len(r.Spec.Addons.Manifests) != 3 || !r.Done("flux") {
		t.Errorf("record = %+v", r)
	}
	if r, _ := load(t, roll); r.Upgrade.Version != "v1.12.6" || r.Steps["resize/demo-worker-0"].Restart.Count != 1 {
		t.Errorf("record = %+v", r)
	}
	wantRoundTrip(t, addons)
	wantRoundTrip(t, roll)
}

func wantRoundTrip(t *testing.T, old Bolt) {
	t.Helper()
	r, secrets := load(t, old)
	again := Bolt{Path: filepath.Join(t.TempDir(), "record.db")}
	if err := again.Put(t.Context(), r, secrets); err != nil {
		t.Fatal(err)
	}
	for _, key := range []string{boltRecordKey, boltSecretsKey} {
		if diff := cmp.Diff(stored(t, old, key), stored(t, again, key)); diff != "" {
			t.Errorf("reading and writing the %s changed it:\n%s", key, diff)
		}
	}
	if info, err := os.Stat(again.Path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("mode = %v, %v", info.Mode(), err)
	}
}

func TestNewerFormatIsRefusedUntouched(t *testing.T) {
	store := format1(t)
	r, _ := load(t, store)
	err := update(store.Path, func(bucket *bolt.Bucket) error {
		return bucket.Put([]byte(boltRecordKey), []byte(`{"format": 99, "nodes": "of another shape"}`))
	})
	before, readErr := os.ReadFile(store.Path)
	if err = errors.Join(err, readErr); err != nil {
		t.Fatal(err)
	}

	_, _, loadErr := store.Load(t.Context())
	r.Revision++
	for name, err := range map[string]error{"Load": loadErr, "Save": store.Save(t.Context(), r)} {
		if !errors.As(err, new(*record.NewerFormatError)) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if after, _ := os.ReadFile(store.Path); !bytes.Equal(before, after) {
		t.Error("the file changed")
	}
}

func TestSaveFollowsTheStoredRevision(t *testing.T) {
	store := format1(t)
	r, _ := load(t, store)
	r.Revision++
	r.Ports.Metrics = 1234
	if err := store.Save(t.Context(), r); err != nil {
		t.Fatal(err)
	}
	r.Ports.Metrics = 5678
	if err := store.Save(t.Context(), r); !errors.Is(err, ErrStale) {
		t.Errorf("a second save of the same revision: %v", err)
	}
	if got, _ := load(t, store); got.Ports.Metrics != 1234 {
		t.Errorf("stored port = %d", got.Ports.Metrics)
	}
}

func TestNothingIsCreatedByReadingOrSaving(t *testing.T) {
	store := Bolt{Path: filepath.Join(t.TempDir(), "record.db")}
	_, _, loadErr := store.Load(t.Context())
	saveErr := store.Save(t.Context(), record.Record{Revision: 1})
	if _, err := os.Stat(store.Path); err == nil || !errors.Is(loadErr, ErrNotFound) || !errors.Is(saveErr, ErrNotFound) {
		t.Errorf("Load: %v; Save: %v; Stat: %v", loadErr, saveErr, err)
	}
}
