package backup

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"filippo.io/age"
	"github.com/google/go-cmp/cmp"

	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// etcdData is noise in the shape of etcd's snapshot.
func etcdData(size int) []byte {
	data := make([]byte, size)
	rand.Read(data)
	sum := sha256.Sum256(data)
	return append(data, sum[:]...)
}

func sending(data []byte) Source {
	return func(to io.Writer) error {
		_, err := io.CopyBuffer(to, struct{ io.Reader }{bytes.NewReader(data)}, make([]byte, 4099))
		return err
	}
}

func contentsAt(at time.Time) Contents {
	r := record.Record{Format: record.Format, UID: "0123abcd-0000-4000-8000-000000000000", Spec: spec.Spec{Cluster: spec.Cluster{Name: "demo"}}}
	return Contents{TakenAt: at, Record: r.Clone(), Secrets: record.Secrets{Talos: []byte("talos\nkeys"), Files: spec.Contents{"abc": []byte("a file")}}}
}

func archive(t *testing.T, key *age.X25519Identity, data []byte) []byte {
	t.Helper()
	var out bytes.Buffer
	if err := Write(&out, contentsAt(time.Unix(1000, 0)), sending(data), []age.Recipient{key.Recipient()}); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestAnArchiveGivesBackWhatWentIn(t *testing.T) {
	key, data := must(age.GenerateX25519Identity()), etcdData(300<<10)
	var etcd bytes.Buffer
	got, _, err := Read(bytes.NewReader(archive(t, key, data)), &etcd, []age.Identity{key})
	if err != nil {
		t.Fatal(err)
	}
	want := contentsAt(time.Unix(1000, 0))
	if diff := cmp.Diff(want.Secrets, got.Secrets); diff != "" || got.Record.UID != want.Record.UID || !got.TakenAt.Equal(want.TakenAt) {
		t.Errorf("got record %s of %s, and secrets (-want +got):\n%s", got.Record.UID, got.TakenAt, diff)
	}
	if !bytes.Equal(etcd.Bytes(), data) {
		t.Error("etcd's data differs")
	}
}

// The fixture must never be rewritten: snapshots like it are in people's buckets.
func TestFormat1Opens(t *testing.T) {
	key := must(age.NewScryptIdentity("format 1"))
	var etcd bytes.Buffer
	got, digest, err := Read(bytes.NewReader(must(os.ReadFile("testdata/format-1.snapshot.age"))), &etcd, []age.Identity{key})
	if err != nil {
		t.Fatal(err)
	}
	if name := got.Name(); name != "demo-0123abcd-20260102T030405.000Z.snapshot.age" {
		t.Errorf("its name is %s", name)
	}
	if string(got.Secrets.Talos) != "talos\nkeys" || string(got.Secrets.Files["abc"]) != "a file" {
		t.Errorf("its secrets are %+v", got.Secrets)
	}
	if !strings.HasPrefix(etcd.String(), "etcd's\ndata") || digest != "16c68a358f6f486d8f9efde032ec17e32a87490d7d04d4859369d16138f7de97" {
		t.Errorf("etcd's data is %q, with digest %s", &etcd, digest)
	}
}

func TestWhatIsNotAWholeArchiveIsRefused(t *testing.T) {
	key := must(age.GenerateX25519Identity())
	whole := archive(t, key, etcdData(300<<10))
	flipped := bytes.Clone(whole)
	flipped[len(flipped)/2] ^= 1
	seal := func(text string, compress bool) []byte {
		var out bytes.Buffer
		encrypted := must(age.Encrypt(&out, key.Recipient()))
		inner := encrypted
		if compress {
			inner = gzip.NewWriter(encrypted)
		}
		must(io.WriteString(inner, text))
		_, _ = inner.Close(), encrypted.Close()
		return out.Bytes()
	}
	for name, test := range map[string]struct {
		file []byte
		want string
	}{
		"empty":          {nil, "not a file that age encrypted"},
		"a key":          {[]byte(key.String() + "\n"), "not a file that age encrypted"},
		"cut short":      {whole[:len(whole)-1], "damaged"},
		"cut in half":    {whole[:len(whole)/2], "damaged"},
		"a flipped bit":  {flipped, "damaged"},
		"more after it":  {append(bytes.Clone(whole), 0), "damaged"},
		"another key":    {archive(t, must(age.GenerateX25519Identity()), etcdData(1)), "other keys"},
		"an export":      {seal(`{"record": {}, "secrets": {}}`, false), "furrow state import"},
		"a newer format": {seal(`{"format": 2, "takenAt": 7}`+"\n", true), "newer Furrow"},
		"a newer record": {seal(`{"format": 1, "record": {"format": 99}}`+"\n", true), "newer Furrow"},
		"no etcd":        {seal(`{"format": 1, "record": {"format": 1}, "secrets": {}}`+"\n", true), "checksum"},
	} {
		_, _, err := Read(bytes.NewReader(test.file), io.Discard, []age.Identity{key})
		if !errors.As(err, new(*UnreadableError)) || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "AGE-SECRET") {
			t.Errorf("%s: got %v, want an UnreadableError with %q", name, err, test.want)
		}
	}
}

func TestFailingStorageIsNotCalledDamage(t *testing.T) {
	key, outage := must(age.GenerateX25519Identity()), errors.New("connection reset")
	whole := archive(t, key, etcdData(300<<10))
	_, _, err := Read(io.MultiReader(bytes.NewReader(whole[:100<<10]), iotest.ErrReader(outage)), io.Discard, []age.Identity{key})
	if !errors.Is(err, outage) || errors.As(err, new(*UnreadableError)) {
		t.Errorf("got %v, want the storage's error", err)
	}
}

func TestDataThatEtcdCutShortIsNotSealed(t *testing.T) {
	key := must(age.GenerateX25519Identity())
	var out bytes.Buffer
	if err := Write(&out, contentsAt(time.Now()), sending(etcdData(300 << 10)[:200<<10]), []age.Recipient{key.Recipient()}); err == nil {
		t.Error("Write accepted it")
	}
	if _, err := io.ReadAll(must(age.Decrypt(&out, key))); err == nil {
		t.Error("what was written decrypts to its end")
	}
}
