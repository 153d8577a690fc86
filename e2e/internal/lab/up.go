//go:build linux

package lab

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/faults"
	"github.com/furrow-dev/furrow/e2e/internal/programs"
	"github.com/furrow-dev/furrow/e2e/internal/sandbox"
)

const (
	// self survives a rebuild of the program while it runs.
	self      = "/proc/self/exe"
	readyWord = "ready"
	upTimeout = 3 * time.Minute
)

// Up starts a lab and returns once Harvester answers. When it fails, nothing is left running.
func Up(ctx context.Context, options Options) error {
	s, err := plan(options)
	if err != nil {
		return err
	}
	if err := prepareDir(s); err != nil {
		return err
	}
	err = start(ctx, s)
	for _, fault := range options.Faults {
		if err == nil {
			err = AddFault(s.Dir, fault)
		}
	}
	if err != nil {
		return errors.Join(err, Down(s.Dir))
	}
	return nil
}

// plan checks the options and finds what the lab needs, changing nothing.
func plan(options Options) (state, error) {
	s := state{Options: options, ToolsDir: programs.ToolsDir()}
	if s.Profile != "fast" && s.Profile != "realistic" {
		return s, fmt.Errorf("unknown profile %q: choose fast or realistic", s.Profile)
	}
	for _, fault := range options.Faults {
		if _, err := faults.Parse(fault); err != nil {
			return s, err
		}
	}
	var errs [5]error
	var own sandbox.Cgroup
	s.Dir, errs[0] = filepath.Abs(s.Dir)
	s.Programs, errs[1] = programs.FindAll()
	own, errs[2] = sandbox.OwnCgroup()
	s.BinDir, errs[3] = binDir()
	s.CRDDir, errs[4] = findCRDs(s.CRDDir, s.BinDir)
	s.Cgroup = newCgroup(own)
	return s, errors.Join(errs[:]...)
}

func newCgroup(parent sandbox.Cgroup) sandbox.Cgroup {
	return parent.Child("furrow-lab-" + strings.ToLower(rand.Text()[:10]))
}

func binDir() (string, error) {
	program, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("find the lab's programs: %w", err)
	}
	return filepath.Dir(program), nil
}

// findCRDs returns the directory that was asked for, or else the one beside the checkout if it exists.
func findCRDs(asked, binDir string) (string, error) {
	dir := asked
	switch asked {
	case "none":
		return "", nil
	case "":
		dir = filepath.Join(binDir, "..", "..", "shared", "crds")
	}
	if _, err := os.Stat(filepath.Join(dir, "harvester")); err == nil {
		return filepath.Abs(dir)
	}
	if asked != "" {
		return "", fmt.Errorf("%s has no directory harvester with CRDs: name another, or none", asked)
	}
	return "", nil
}

// prepareDir clears what an earlier lab left, but for the workstation's home, and never anything else.
func prepareDir(s state) error {
	leftovers := []string{s.runDir(), s.logDir(), s.path("faults"), s.path("events.jsonl"), s.caFile()}
	switch earlier, err := loadState(s.Dir); {
	case errors.Is(err, errNoLab):
		for _, path := range leftovers {
			if _, err := os.Lstat(path); err == nil {
				return fmt.Errorf("%s exists and is not from a lab: choose another --dir", path)
			}
		}
	case err != nil:
		return err
	case earlier.Cgroup.Populated():
		return fmt.Errorf("a lab is running in %s: stop it with `furrow-lab down --dir %[1]s`, or choose another --dir", s.Dir)
	default:
		if err := Down(s.Dir); err != nil {
			return err
		}
	}
	var errs []error
	for _, path := range leftovers {
		errs = append(errs, os.RemoveAll(path))
	}
	for _, dir := range []string{s.runDir(), s.logDir(), filepath.Join(s.home(), ".butler")} {
		errs = append(errs, os.MkdirAll(dir, 0o755))
	}
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("prepare %s: %w", s.Dir, err)
	}
	return s.save()
}

// start launches the lab's processes and waits for their word on a pipe: readyWord, or what went wrong.
func start(ctx context.Context, s state) error {
	log, err := os.Create(filepath.Join(s.logDir(), "lab.log"))
	if err != nil {
		return fmt.Errorf("start the lab: %w", err)
	}
	defer log.Close()
	word, wordWriter, err := os.Pipe()
	if err != nil {
		return fmt.Errorf("start the lab: %w", err)
	}
	defer word.Close()

	cmd := sealedCommand(ServeCommand, s.Dir)
	cmd.Stdout, cmd.Stderr = wordWriter, log
	if err := errors.Join(sandbox.StartSealed(cmd, s.Cgroup.Child("site")), wordWriter.Close()); err != nil {
		return err
	}
	go cmd.Wait() //nolint:errcheck // only collects a lab that dies while Up still runs

	ctx, cancel := context.WithTimeout(ctx, upTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = word.Close() })()
	said, _ := io.ReadAll(word) // a read that is cut short is explained below
	switch {
	case string(said) == readyWord:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("wait for the lab (its logs are in %s): %w", s.logDir(), ctx.Err())
	default:
		return fmt.Errorf("the lab did not start (its logs are in %s): %s", s.logDir(), said)
	}
}

// sealedCommand runs an internal command under a pid 1, for sandbox.StartSealed.
func sealedCommand(args ...string) *exec.Cmd {
	cmd := exec.Command(self, append([]string{InitCommand}, args...)...)
	cmd.Args[0], cmd.Dir = "furrow-lab", "/"
	cmd.Env = []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
	return cmd
}

// runSealed runs an internal command to its end in namespaces of its own.
func runSealed(args ...string) error {
	own, err := sandbox.OwnCgroup()
	if err != nil {
		return err
	}
	cgroup := newCgroup(own)
	var output strings.Builder
	cmd := sealedCommand(args...)
	cmd.Stderr = &output
	if err = sandbox.StartSealed(cmd, cgroup); err == nil && cmd.Wait() != nil {
		err = errors.New(strings.TrimPrefix(strings.TrimSpace(output.String()), "furrow-lab: "))
	}
	return errors.Join(err, cgroup.Destroy())
}

// Down ends the lab in dir and deletes its disks. Its events, logs and the workstation's home remain.
// A lab that is already down, or was never there, is no error.
func Down(dir string) error {
	s, err := loadState(dir)
	if errors.Is(err, errNoLab) {
		return nil
	}
	if err != nil {
		return err
	}
	// A copy of a lab's directory must not end the original.
	if !sameDir(dir, s.Dir) {
		return fmt.Errorf("%s describes the lab in %s: name that directory, or delete this copy of %s", dir, s.Dir, stateFile)
	}
	if err := s.Cgroup.Destroy(); err != nil {
		return err
	}
	if os.RemoveAll(s.runDir()) == nil {
		return nil
	}
	// Files that containers made belong to subordinate ids, which only the lab's root can delete.
	return runSealed(RemoveCommand, s.runDir())
}

func sameDir(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
