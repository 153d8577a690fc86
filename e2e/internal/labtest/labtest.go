// Package labtest runs Go tests in a lab, through the furrow-lab in the checkout's bin directory, or
// in the directory that FURROW_BIN names.
package labtest

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/events"
)

// The hosts that every lab has. A running VM is a host too, under its name.
const (
	Workstation = "workstation"
	Spare       = "spare"
)

// The site's proxy host, which also serves NTP, and its HTTP proxy.
const (
	SiteHost = "proxy.site.test"
	Proxy    = "http://" + SiteHost + ":3128"
)

// Options choose the lab. The zero value is a fast lab without faults.
type Options struct {
	Profile string
	Seed    uint64
	Faults  []string
}

// Lab is a running lab. Its methods fail the test when the lab cannot do as asked.
type Lab struct {
	// Dir is the lab's directory, and BinDir holds the programs under test.
	Dir, BinDir string

	t testing.TB
}

// Start brings a lab up for the length of the test. Where none can run it skips the test and says why,
// unless CI is "true": then it fails. When FURROW_LAB_KEEP names a directory, the logs of a failed test's
// lab are copied there.
func Start(t testing.TB, options Options) *Lab {
	t.Helper()
	if testing.Short() {
		t.Skip("a lab is not started with -short")
	}
	l := &Lab{BinDir: cmp.Or(os.Getenv("FURROW_BIN"), filepath.Join(Root(t), "bin")), t: t}
	if err := l.check(); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatal(err)
		}
		t.Skip(err)
	}
	l.Dir = t.TempDir()
	l.downAtEnd()
	args := []string{"up", "--dir", l.Dir, "--profile", cmp.Or(options.Profile, "fast"), "--seed", strconv.FormatUint(cmp.Or(options.Seed, 1), 10)}
	for _, fault := range options.Faults {
		args = append(args, "--fault", fault)
	}
	l.control(args...)
	return l
}

// Root returns the checkout's top directory.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatalf("find go.mod above the working directory: %v", err)
	return ""
}

// CRDs returns where upstream's CRDs are looked for. The directory may not exist.
func CRDs(t testing.TB) string {
	t.Helper()
	return cmp.Or(os.Getenv("FURROW_LAB_CRDS"), filepath.Join(Root(t), "..", "shared", "crds"))
}

// For returns the same lab for a subtest, whose failures are then its own.
func (l *Lab) For(t testing.TB) *Lab { return &Lab{Dir: l.Dir, BinDir: l.BinDir, t: t} }

func (l *Lab) program() string { return filepath.Join(l.BinDir, "furrow-lab") }

func (l *Lab) check() error {
	// Looking at the programs ties go test's cached results to them.
	_, _ = os.ReadDir(l.BinDir)
	if _, err := os.Stat(l.program()); err != nil {
		return fmt.Errorf("the lab is not built: run `make lab`: %w", err)
	}
	if output, err := exec.Command(l.program(), "check").CombinedOutput(); err != nil {
		return fmt.Errorf("%s(%w)", output, err)
	}
	return nil
}

// downAtEnd leaves `down` to a process that waits on a pipe, so that it happens even if the test is killed.
func (l *Lab) downAtEnd() {
	l.t.Helper()
	cmd := exec.Command("sh", "-c", `read -r _; exec "$0" down --dir "$1"`, l.program(), l.Dir)
	var output strings.Builder
	cmd.Stderr, cmd.SysProcAttr = &output, &syscall.SysProcAttr{Setsid: true}
	lifeline, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		l.t.Fatalf("arrange for the lab's end: %v", err)
	}
	l.t.Cleanup(func() {
		_ = lifeline.Close()
		if err := cmd.Wait(); err != nil {
			l.t.Errorf("furrow-lab down: %v: %s", err, &output)
		}
		if l.t.Failed() {
			l.report()
		}
	})
}

// report shows the lab's last conditions, and keeps its logs if asked to.
func (l *Lab) report() {
	const shown = 40
	all, _ := events.Read(l.Dir) // a lab that never started has none
	all = slices.DeleteFunc(all, func(e events.Event) bool { return e.Kind != events.Condition })
	var lines strings.Builder
	for _, e := range all[max(0, len(all)-shown):] {
		fmt.Fprintln(&lines, e.Time.Format("15:04:05.000"), e.Source, e.Name, e.Subject, e.Detail)
	}
	l.t.Logf("the lab's last conditions:\n%s", &lines)
	if keep := os.Getenv("FURROW_LAB_KEEP"); keep != "" {
		kept := filepath.Join(keep, filepath.Base(filepath.Dir(l.Dir)))
		// CopyFS stops at a socket, such as a killed run leaves.
		_ = filepath.WalkDir(l.Dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type() == fs.ModeSocket {
				return os.Remove(path)
			}
			return nil
		})
		l.t.Logf("keeping the lab's files in %s (error: %v)", kept, os.CopyFS(kept, os.DirFS(l.Dir)))
	}
}

func (l *Lab) control(args ...string) {
	l.t.Helper()
	if output, err := exec.Command(l.program(), args...).CombinedOutput(); err != nil {
		l.t.Fatalf("furrow-lab %s: %v\n%s", strings.Join(args, " "), err, output)
	}
}

// Down ends the lab before the test does.
func (l *Lab) Down() {
	l.t.Helper()
	l.control("down", "--dir", l.Dir)
}

// Home is HOME on the lab's hosts.
func (l *Lab) Home() string { return filepath.Join(l.Dir, "home") }

// AddFault puts a fault, NAME or NAME=TARGET, in force.
func (l *Lab) AddFault(fault string) {
	l.t.Helper()
	l.control("fault", "--dir", l.Dir, "add", fault)
}

// ClearFault lifts a fault.
func (l *Lab) ClearFault(fault string) {
	l.t.Helper()
	l.control("fault", "--dir", l.Dir, "clear", fault)
}

// Events returns the lab's log so far.
func (l *Lab) Events() []events.Event {
	l.t.Helper()
	all, err := events.Read(l.Dir)
	if err != nil {
		l.t.Fatal(err)
	}
	return all
}

// AwaitEvent returns the first event of that name whose subject starts with subject, once there is one.
func (l *Lab) AwaitEvent(timeout time.Duration, name, subject string) (found events.Event) {
	l.t.Helper()
	Eventually(l.t, timeout, func() error {
		for _, found = range l.Events() {
			if found.Name == name && strings.HasPrefix(found.Subject, subject) {
				return nil
			}
		}
		return fmt.Errorf("no event %s about %q", name, subject)
	})
	return found
}

// Eventually calls check until it succeeds. After timeout it fails the test with the last error.
func Eventually(t testing.TB, timeout time.Duration, check func() error) {
	t.Helper()
	deadline := time.Now().Add(timeout)
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %s: %v", timeout, err)
		}
		time.Sleep(pause)
	}
}
