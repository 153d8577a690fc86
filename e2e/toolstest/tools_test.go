// Package toolstest tests e2e/tools.sh against a loopback mirror, with no package manager in reach.
package toolstest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
)

const (
	platform   = runtime.GOOS + "-" + runtime.GOARCH
	lintDir    = "github.com/golangci/golangci-lint/releases/download/v2.12.2/"
	lintName   = "golangci-lint-2.12.2-" + platform
	lintSums   = lintDir + "golangci-lint-2.12.2-checksums.txt"
	lintBanner = "golangci-lint has version 2.12.2 built with go"
)

// machine is a computer with only basic utilities on its PATH, and a mirror of the lint group's releases.
type machine struct {
	*testing.T
	path, cache, url string
	mirror           fstest.MapFS
	requests         atomic.Int32
}

func newMachine(t *testing.T) *machine {
	m := &machine{T: t, path: t.TempDir(), cache: filepath.Join(t.TempDir(), "a cache"), mirror: fstest.MapFS{}}
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip("needs curl")
	}
	for name := range strings.FieldsSeq("bash cat uname tr sed sort awk mkdir mktemp rm mv ln chmod dirname readlink tar gzip curl sha256sum shasum flock") {
		if target, err := exec.LookPath(name); err == nil {
			m.check(os.Symlink(target, filepath.Join(m.path, name)))
		}
	}
	uname, err := exec.Command("uname", "-sm").Output()
	m.check(err)
	const bufDir = "github.com/bufbuild/buf/releases/download/v1.66.0/"
	m.publish(bufDir+"buf-"+strings.Join(strings.Fields(string(uname)), "-"), bufDir+"sha256.txt", program("1.66.0"))
	m.publish(lintDir+lintName+".tar.gz", lintSums, m.archive(lintName+"/golangci-lint", program(lintBanner)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.requests.Add(1)
		http.FileServerFS(m.mirror).ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	m.url = server.URL
	return m
}

func (m *machine) check(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func program(prints string) []byte { return fmt.Appendf(nil, "#!/bin/sh\necho '%s'\n", prints) }

func (m *machine) archive(member string, content []byte) []byte {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	w := tar.NewWriter(zipped)
	m.check(errors.Join(w.AddFS(fstest.MapFS{member: {Data: content, Mode: 0o755}}), w.Close(), zipped.Close()))
	return out.Bytes()
}

// publish serves a file, and a checksum list in which a similar name comes first.
func (m *machine) publish(file, sums string, content []byte) {
	m.mirror[file] = &fstest.MapFile{Data: content}
	m.mirror[sums] = &fstest.MapFile{Data: fmt.Appendf(nil, "%x  %s.sbom\n%x  %[2]s\n", sha256.Sum256(nil), path.Base(file), sha256.Sum256(content))}
}

func (m *machine) run(wantCode int, wantOutput string, groups ...string) {
	m.Helper()
	cmd := exec.Command("../tools.sh", groups...)
	cmd.Env = []string{"PATH=" + m.path, "XDG_CACHE_HOME=" + m.cache, "FURROW_TOOLS_MIRROR=" + m.url}
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != wantCode || !strings.Contains(string(output), wantOutput) {
		m.Fatalf("got %v and:\n%s\nwant exit code %d and %q", err, output, wantCode, wantOutput)
	}
}

// installed returns what the program in the tools directory prints, or "" when it is not there.
func (m *machine) installed(name string) string {
	output, err := exec.Command(filepath.Join(m.cache, "furrow/tools/bin", name)).Output()
	if !errors.Is(err, os.ErrNotExist) {
		m.check(err)
	}
	return strings.TrimSpace(string(output))
}

func TestDownloadsOnce(t *testing.T) {
	m := newMachine(t)
	m.run(0, "all present", "lint")
	if lint, buf := m.installed("golangci-lint"), m.installed("buf"); lint != lintBanner || buf != "1.66.0" {
		t.Errorf("the installed programs print %q and %q", lint, buf)
	}
	m.requests.Store(0)
	m.run(0, "all present", "lint")
	if got := m.requests.Load(); got != 0 {
		t.Errorf("the second run made %d requests, want none", got)
	}
}

func TestUsesPathOnlyAtASuitableVersion(t *testing.T) {
	m := newMachine(t)
	m.check(os.WriteFile(filepath.Join(m.path, "buf"), program("1.50.0"), 0o755))
	m.check(os.WriteFile(filepath.Join(m.path, "golangci-lint"), program("golangci-lint has version 1.64.8 built"), 0o755))
	m.run(0, "all present", "lint")
	if lint, buf := m.installed("golangci-lint"), m.installed("buf"); lint != lintBanner || buf != "" {
		t.Errorf("the tools directory has %q and %q, want only the newer golangci-lint", lint, buf)
	}
}

func TestInstallsNothingUnverified(t *testing.T) {
	for want, damage := range map[string]func(m *machine){
		"but the published one is": func(m *machine) {
			m.mirror[lintDir+lintName+".tar.gz"].Data = m.archive(lintName+"/golangci-lint", program(lintBanner+" and altered"))
		},
		"the published one is missing": func(m *machine) { m.mirror[lintSums].Data = []byte("<html>") },
		"cannot download":              func(m *machine) { delete(m.mirror, lintSums) },
	} {
		t.Run(want, func(t *testing.T) {
			m := newMachine(t)
			damage(m)
			m.run(1, want, "lint")
			if lint, buf := m.installed("golangci-lint"), m.installed("buf"); lint != "" || buf == "" {
				t.Errorf("the tools directory has %q and %q, want only buf", lint, buf)
			}
		})
	}
}

func TestSaysWhatItCannotDo(t *testing.T) {
	m := newMachine(t)
	m.run(2, "no group 'labs'", "labs")
	m.run(1, "chromium (in Debian: chromium)", "monitoring")
	m.check(os.Remove(filepath.Join(m.path, "uname")))
	m.check(os.WriteFile(filepath.Join(m.path, "uname"), program("Darwin"), 0o755))
	m.run(1, "the lab needs Linux", "lab")
}
