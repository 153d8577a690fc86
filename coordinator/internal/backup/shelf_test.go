package backup

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"filippo.io/age"
)

// testShelf checks what every Shelf promises. The shelf starts empty.
func testShelf(t *testing.T, shelf Shelf) {
	t.Run("a failed snapshot leaves nothing", func(t *testing.T) { testFailures(t, shelf) })
	t.Run("a large one comes back", func(t *testing.T) { testLarge(t, shelf) })
	t.Run("retention", func(t *testing.T) { testRetention(t, shelf) })
}

func names(t *testing.T, shelf Shelf) []string {
	t.Helper()
	sizes, err := shelf.Sizes(t.Context(), "")
	if err != nil {
		t.Fatal(err)
	}
	return slices.Sorted(maps.Keys(sizes))
}

func testFailures(t *testing.T, shelf Shelf) {
	recipients := []age.Recipient{must(age.GenerateX25519Identity()).Recipient()}
	for _, failure := range []error{io.EOF, io.ErrUnexpectedEOF, context.Canceled} {
		_, err := Take(t.Context(), shelf, "", contentsAt(time.Now()), func(to io.Writer) error {
			must(to.Write(etcdData(partSize + 1<<20)))
			return failure
		}, recipients)
		if left := names(t, shelf); !errors.Is(err, failure) || len(left) > 0 {
			t.Errorf("after %v: got %v, and the shelf has %q", failure, err, left)
		}
	}
	if _, err := shelf.Open(t.Context(), "absent"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("opening what is absent: %v", err)
	}
}

func testLarge(t *testing.T, shelf Shelf) {
	key, data := must(age.GenerateX25519Identity()), etcdData(2*partSize+1)
	entry, err := Take(t.Context(), shelf, "", contentsAt(time.Unix(1000, 0)), sending(data), []age.Recipient{key.Recipient()})
	if err != nil {
		t.Fatal(err)
	}
	if listed := must(List(t.Context(), shelf, "demo")); !slices.Equal(listed, []Entry{entry}) {
		t.Errorf("listed %+v, want %+v", listed, entry)
	}
	in := must(shelf.Open(t.Context(), entry.Name))
	defer in.Close()
	var etcd bytes.Buffer
	if _, _, err := Read(in, &etcd, []age.Identity{key}); err != nil || !bytes.Equal(etcd.Bytes(), data) {
		t.Errorf("read %d of %d bytes: %v", etcd.Len(), len(data), err)
	}
	if err := shelf.Delete(t.Context(), entry.Name); err != nil {
		t.Error(err)
	}
}

func testRetention(t *testing.T, shelf Shelf) {
	now := time.Now()
	ours := func(age time.Duration) string { return contentsAt(now.Add(-age)).Name() }
	stay := []string{
		ours(0), ours(time.Hour),
		ours(-time.Hour), // dated by a wrong clock
		ours(9*time.Hour) + ".keep",
		"demo-ffffffff-20200101T000000.000Z.snapshot.age",   // an earlier cluster of the name
		"demo-2-0123abcd-20200101T000000.000Z.snapshot.age", // another name
		"demo-notes.txt",
	}
	for _, name := range append([]string{ours(2 * time.Hour), ours(3 * time.Hour)}, stay...) {
		must(shelf.Put(t.Context(), name, sending([]byte("x"))))
	}
	deleted, err := Prune(t.Context(), shelf, contentsAt(now).Record, 2, now)
	slices.Sort(stay)
	if left := names(t, shelf); err != nil || len(deleted) != 2 || !slices.Equal(left, stay) {
		t.Errorf("deleted %v (error %v), and left\n%q, want\n%q", deleted, err, left, stay)
	}
}

func TestDirectory(t *testing.T) {
	shelf := Directory(t.TempDir())
	testShelf(t, shelf)
	_, err := shelf.Put(t.Context(), "demo-notes.txt", sending([]byte("other")))
	if kept := must(os.ReadFile(shelf.Location("demo-notes.txt"))); !errors.Is(err, fs.ErrExist) || string(kept) != "x" {
		t.Errorf("over a file that exists: %v, and it holds %q", err, kept)
	}
	if mode := must(os.Stat(shelf.Location("demo-notes.txt"))).Mode(); mode != 0o600 {
		t.Errorf("mode = %s", mode)
	}
}
