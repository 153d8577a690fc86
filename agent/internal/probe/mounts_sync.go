//go:build linux

package probe

import (
	"errors"
	"sync"
	"time"

	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/types/known/durationpb"

	agentv1 "github.com/furrow-dev/furrow/protocol/furrow/agent/v1"
)

const syncInterval = 25 * time.Second

// syncTimer times writes to one volume in the background, so that a disk which hangs holds up
// nothing and shows as a latency that grows.
type syncTimer struct {
	mu      sync.Mutex
	started time.Time
	running bool
	latency time.Duration
	err     error
}

// measure adds the last result to the mount, and starts a write if one is due. That nudges done.
func (t *syncTimer) measure(dir string, mount *agentv1.Mount, done chan<- struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	latency, elapsed := t.latency, time.Since(t.started)
	if t.running && elapsed > time.Second {
		latency = max(latency, elapsed.Truncate(time.Second))
	}
	if latency > 0 {
		mount.SyncLatency = durationpb.New(latency)
	}
	// Other errors leave the latency unknown: a full disk shows in its free space, and some
	// filesystems have no unnamed files.
	if errors.Is(t.err, unix.EIO) || errors.Is(t.err, unix.EUCLEAN) {
		mount.Error = "write: " + t.err.Error()
	}
	if t.running || elapsed < syncInterval {
		return
	}
	t.started, t.running = time.Now(), true
	go func() {
		latency, err := timeSync(dir)
		t.mu.Lock()
		defer t.mu.Unlock()
		t.running, t.latency, t.err = false, latency, err
		nudge(done)
	}()
}

// timeSync writes to a file that has no name, so that nothing is left behind even by a crash.
func timeSync(dir string) (time.Duration, error) {
	started := time.Now()
	file, err := unix.Open(dir, unix.O_TMPFILE|unix.O_WRONLY|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return 0, err
	}
	defer unix.Close(file)
	if _, err := unix.Write(file, make([]byte, 4096)); err != nil {
		return 0, err
	}
	if err := unix.Fdatasync(file); err != nil {
		return 0, err
	}
	return time.Since(started), nil
}
