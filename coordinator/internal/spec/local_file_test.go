package spec

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestResolvedFilesNeedNoDisk(t *testing.T) {
	d := newSiteDir(t)
	f := d.load()
	if files := f.Spec.LocalFiles(); len(files) != 3 || len(f.Contents) != 3 || string(f.Contents[f.Spec.Registries.Hosts[0].PasswordFile.SHA256]) != "open sesame\n" {
		t.Fatalf("got the files %v and %d contents, want three of each", files, len(f.Contents))
	}
	resolved := mustJSON(t, f.Spec)
	d.write("password", "another")
	_, err := parse(resolved)
	expect(t, problemsOf(t, err), "passwordFile: ...no longer has this sha256")

	if err := os.RemoveAll(d.path); err != nil {
		t.Fatal(err)
	}
	again := mustParse(t, resolved, WithoutLocalFiles())
	sameSpec(t, f.Spec, again.Spec)
	_, err = parse(edit("network:", "network:\n  caRoots: [ca.pem]"), WithoutLocalFiles())
	expect(t, problemsOf(t, err), ":17: network.caRoots[0]: ...`furrow up -f FILE`")
}

func TestAByteOrderMarkIsNoPartOfAFile(t *testing.T) {
	d := siteDir{t, t.TempDir()}
	for written, want := range map[string]string{
		"\xef\xbb\xbfpw\r\n": "pw\r\n", "\xff\xfep\x00w\x00": "pw", "\xfe\xff\x00p\x00w": "pw", "p": "p", "\x1f\x8b\x00\xff\xfe": "\x1f\x8b\x00\xff\xfe",
	} {
		d.write("file", written)
		if got, err := (fileKind{}).load(filepath.Join(d.path, "file")); err != nil || string(got) != want {
			t.Errorf("%q is read as %q, %v; want %q", written, got, err, want)
		}
	}
}

func TestTheLimitIsOnTheGzippedSize(t *testing.T) {
	d := siteDir{t, t.TempDir()}
	noise := make([]byte, maxPackedBytes+1)
	_, _ = rand.Read(noise)
	d.write("text", strings.Repeat("a: b\n", 1<<20))
	d.write("fits", string(noise[:maxPackedBytes-1024]))
	d.write("noise/file", string(noise))
	for name, want := range map[string]error{"text": nil, "fits": nil, "noise/file": errTooLarge, "noise": errTooLarge} {
		if _, err := (fileKind{directory: true}).load(filepath.Join(d.path, name)); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", name, err, want)
		}
	}
}

func TestADirectoryPacksTheSameAnywhere(t *testing.T) {
	first, second := siteDir{t, t.TempDir()}, siteDir{t, t.TempDir()}
	first.write("Chart.yaml", "name: a")
	first.write("templates/a.yaml", "a: 1")
	second.write("templates/a.yaml", "a: 1")
	second.write(".git/HEAD", "ref")
	err := errors.Join(os.Symlink(first.path+"/Chart.yaml", second.path+"/Chart.yaml"),
		os.Chmod(second.path+"/templates/a.yaml", 0o755), os.Chtimes(second.path+"/templates/a.yaml", time.Time{}, time.Unix(1, 0)))
	a, errA := packDirectory(first.path)
	b, errB := packDirectory(second.path)
	if err := errors.Join(err, errA, errB); err != nil || !bytes.Equal(a, b) {
		t.Fatalf("the archives differ: %v", err)
	}
	unpacked, err := gzip.NewReader(bytes.NewReader(a))
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	archive := tar.NewReader(unpacked)
	for header, err := archive.Next(); err == nil; header, err = archive.Next() {
		names = append(names, header.Name)
	}
	if diff := cmp.Diff([]string{"tree/Chart.yaml", "tree/templates/a.yaml"}, names); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if err := os.Symlink(".", first.path+"/loop"); err != nil {
		t.Fatal(err)
	}
	if _, err := packDirectory(first.path); err == nil {
		t.Error("a loop of links was packed")
	}
}
