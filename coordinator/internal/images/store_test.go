package images

import (
	"debug/elf"
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got error %v, want one with %q", err, want)
	}
}

func write(t *testing.T, path string, content []byte) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, content, 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

func newStore(t *testing.T) *Store { return must(Open(t.TempDir()))(t) }

// buildAgent adds an agent image whose binary is the content.
func buildAgent(t *testing.T, s *Store, content string) string {
	t.Helper()
	return must(s.BuildAgent(Binaries{Arch: "amd64", Agent: write(t, filepath.Join(t.TempDir(), "any"), []byte(content))}))(t)
}

func layerPath(t *testing.T, s *Store, digest string) string {
	t.Helper()
	_, manifest, err := s.manifest(digest)
	if err != nil {
		t.Fatal(err)
	}
	return s.path(blobsDir, manifest.Layers[0].Digest)
}

func count(t *testing.T, s *Store, sub string) int {
	return len(must(os.ReadDir(filepath.Join(s.dir, sub)))(t))
}

func TestDigestDependsOnTheBinaryAlone(t *testing.T) {
	first := buildAgent(t, newStore(t), "one")
	if again := buildAgent(t, newStore(t), "one"); again != first {
		t.Errorf("the same binary gave %s and %s", first, again)
	}
	if other := buildAgent(t, newStore(t), "two"); other == first {
		t.Error("another binary gave the same digest")
	}
}

func TestBuildIsCachedAndMendsADamagedImage(t *testing.T) {
	s := newStore(t)
	digest := buildAgent(t, s, "one")
	layer := layerPath(t, s, digest)
	before := must(os.Stat(layer))(t)
	buildAgent(t, must(Open(s.dir))(t), "one")
	if !os.SameFile(before, must(os.Stat(layer))(t)) {
		t.Error("the layer was written again")
	}
	write(t, layer, []byte("short"))
	if s.Has(digest) {
		t.Fatal("Has is true of an image with a truncated layer")
	}
	if buildAgent(t, s, "one") != digest || !s.Has(digest) {
		t.Error("building again did not restore the image")
	}
}

func TestPrune(t *testing.T) {
	s := newStore(t)
	old, current := buildAgent(t, s, "old"), buildAgent(t, s, "current")
	abandoned := write(t, filepath.Join(s.dir, partialDir, "abandoned"), nil)
	if err := os.Chtimes(abandoned, time.Time{}, time.Now().Add(-2*abandonedAfter)); err != nil {
		t.Fatal(err)
	}
	write(t, filepath.Join(s.dir, partialDir, "in-progress"), nil)

	wantError(t, s.Prune(current, "latest"), "not a digest")
	if !s.Has(old) {
		t.Fatal("a refused Prune removed an image")
	}
	if err := s.Prune(current, "", hashOf(nil).String()); err != nil {
		t.Fatal(err)
	}
	if s.Has(old) || !s.Has(current) {
		t.Errorf("Has(old) = %t and Has(current) = %t", s.Has(old), s.Has(current))
	}
	for sub, want := range map[string]int{blobsDir: 2, manifestsDir: 1, builtDir: 1, partialDir: 1} {
		if got := count(t, s, sub); got != want {
			t.Errorf("%s has %d files, want %d", sub, got, want)
		}
	}
}

// program is the smallest ELF executable with one segment of that type.
func program(t *testing.T, machine elf.Machine, segment elf.ProgType) []byte {
	header := elf.Header64{
		Ident: [elf.EI_NIDENT]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), 1},
		Type:  uint16(elf.ET_EXEC), Machine: uint16(machine), Version: 1, Phoff: 64, Ehsize: 64, Phentsize: 56, Phnum: 1,
	}
	return must(binary.Append(must(binary.Append(nil, binary.LittleEndian, header))(t), binary.LittleEndian, elf.Prog64{Type: uint32(segment)}))(t)
}

func TestLocate(t *testing.T) {
	static, dynamic := program(t, elf.EM_X86_64, elf.PT_LOAD), program(t, elf.EM_X86_64, elf.PT_INTERP)
	const libexec = "libexec/furrow/linux-amd64"
	for name, test := range map[string]struct {
		installed        map[string][]byte
		native           bool
		wantDir, wantErr string
	}{
		"beside":               {installed: map[string][]byte{"bin": static, libexec: static}, native: true, wantDir: "bin"},
		"from another system":  {installed: map[string][]byte{"bin": static, libexec: static}, wantDir: libexec},
		"in a subdirectory":    {installed: map[string][]byte{"bin/linux-amd64": static}, wantDir: "bin/linux-amd64"},
		"past a dynamic build": {installed: map[string][]byte{"bin": dynamic, libexec: static}, native: true, wantDir: libexec},
		"only a dynamic build": {installed: map[string][]byte{"bin": dynamic}, native: true, wantErr: "CGO_ENABLED=0"},
		"another architecture": {installed: map[string][]byte{libexec: program(t, elf.EM_AARCH64, elf.PT_LOAD)}, wantErr: "EM_AARCH64"},
		"a script":             {installed: map[string][]byte{libexec: []byte("#!/bin/sh\n")}, wantErr: "not a Linux program"},
		"nothing":              {wantErr: "linux-amd64/furrow-agent is missing"},
	} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			for dir, content := range test.installed {
				write(t, filepath.Join(root, dir, Agent), content)
				write(t, filepath.Join(root, dir, Coordinator), content)
			}
			got, err := locate(filepath.Join(root, "bin"), "amd64", test.native)
			if test.wantErr != "" {
				wantError(t, err, test.wantErr)
				return
			}
			dir := filepath.Join(root, test.wantDir)
			if want := (Binaries{"amd64", filepath.Join(dir, Coordinator), filepath.Join(dir, Agent)}); err != nil || got != want {
				t.Errorf("got %v, %v; want %v", got, err, want)
			}
		})
	}
}
