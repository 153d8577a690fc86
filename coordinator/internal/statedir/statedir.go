// Package statedir lays out the workstation's state directory, and admits one writer to each cluster in it.
package statedir

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/gofrs/flock"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/furrow-dev/furrow/coordinator/internal/store"
)

const recordFile = "record.db"

// Root is a state directory.
type Root string

// Find returns the directory that the flag names, else $FURROW_HOME, else ~/.furrow.
func Find(flag string) (Root, error) {
	dir := flag
	if dir == "" {
		dir = os.Getenv("FURROW_HOME")
	}
	if dir == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("find the state directory: %w; pass --state-dir or set FURROW_HOME", err)
		}
		dir = filepath.Join(home, ".furrow")
	}
	absolute, err := filepath.Abs(dir)
	return Root(absolute), err
}

// Charts is the cache of downloaded charts, which clusters share.
func (r Root) Charts() string { return filepath.Join(string(r), "charts") }

// Names lists the clusters that have a record.
func (r Root) Names() []string {
	entries, _ := os.ReadDir(r.clusters()) // a directory that was never used has none
	var names []string
	for _, entry := range entries {
		if _, err := os.Stat(filepath.Join(r.clusters(), entry.Name(), recordFile)); err == nil {
			names = append(names, entry.Name())
		}
	}
	return names
}

// Cluster returns the directory of the named cluster, which need not exist.
func (r Root) Cluster(name string) (Cluster, error) {
	if len(validation.IsDNS1123Label(name)) > 0 {
		return Cluster{}, fmt.Errorf("%q is not a cluster name: give cluster.name from the cluster file, "+
			"which has only lower-case letters, digits and dashes", name)
	}
	return Cluster{Root: r, Name: name, dir: filepath.Join(r.clusters(), name)}, nil
}

func (r Root) clusters() string { return filepath.Join(string(r), "clusters") }

// Cluster is one cluster's part of the state directory.
type Cluster struct {
	Root Root
	Name string
	dir  string
}

// Store holds the record and the secrets.
func (c Cluster) Store() store.Bolt { return store.Bolt{Path: filepath.Join(c.dir, recordFile)} }

// Images holds Furrow's own images, by digest.
func (c Cluster) Images() string { return filepath.Join(c.dir, "images") }

// Log is the log of every `up`.
func (c Cluster) Log() string { return filepath.Join(c.dir, "furrow.log") }

// LastState holds the state in which the last `up` ended, if it failed in preflight and so left no record.
func (c Cluster) LastState() string { return filepath.Join(c.dir, "preflight.json") }

// Socket is where a running `up` serves its state.
func (c Cluster) Socket() string {
	const longestSocketPath = 100 // macOS allows 104 bytes and Linux 108
	path := filepath.Join(c.dir, "up.sock")
	if len(path) <= longestSocketPath {
		return path
	}
	sum := sha256.Sum256([]byte(path))
	return filepath.Join(os.TempDir(), fmt.Sprintf("furrow-%d-%x.sock", os.Getuid(), sum[:8]))
}

// Remove deletes everything kept for the cluster.
func (c Cluster) Remove() error { return os.RemoveAll(c.dir) }

// BusyError reports that another process holds the cluster's lock.
type BusyError struct{ Cluster, Holder string }

func (e *BusyError) Error() string {
	return fmt.Sprintf("%s is already working on cluster %s: follow it with `furrow status %s --watch`, or stop it first",
		e.Holder, e.Cluster, e.Cluster)
}

// Lock is the right to change a cluster from this state directory.
type Lock struct {
	file *flock.Flock
	// Identity names this state directory on Harvester's Lease. It outlives a process, so a run can
	// follow a killed one at once; a copy of the directory has another.
	Identity string
}

// Lock creates the cluster's directory and takes its lock. The command names the holder to others.
func (c Cluster) Lock(command string) (*Lock, error) {
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the state directory: %w; pass a writable --state-dir", err)
	}
	path := filepath.Join(c.dir, "lock")
	file := flock.New(path, flock.SetPermissions(0o600))
	locked, err := file.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	if !locked {
		holder, _ := os.ReadFile(path) // without it the message is only less exact
		return nil, &BusyError{Cluster: c.Name, Holder: holderOrDefault(holder)}
	}
	// On a full disk the note is lost, and the lock still holds.
	_ = os.WriteFile(path, fmt.Appendf(nil, "`furrow %s` (pid %d)", command, os.Getpid()), 0o600)

	identity, err := c.identity(path)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("name this state directory: %w", err), file.Unlock())
	}
	return &Lock{file: file, Identity: identity}, nil
}

// identity holds the lock file's inode, since two machines may share a host name and a path.
func (c Cluster) identity(lockFile string) (string, error) {
	host, err := os.Hostname()
	if err != nil {
		return "", err
	}
	var info syscall.Stat_t
	if err := syscall.Stat(lockFile, &info); err != nil {
		return "", err
	}
	return fmt.Sprintf("%s:%s#%d", host, c.Root, info.Ino), nil
}

// Release gives the lock up.
func (l *Lock) Release() error { return l.file.Unlock() }

func holderOrDefault(note []byte) string {
	if holder := strings.TrimSpace(string(note)); holder != "" {
		return holder
	}
	return "another furrow process"
}
