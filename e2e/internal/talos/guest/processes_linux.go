package guest

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

const stopGrace = 3 * time.Second

// Processes starts programs and, as pid 1 must, reaps every child. Nothing else in the process may
// wait for a child while Reap runs.
type Processes struct {
	mu      sync.Mutex
	waiting map[int]chan<- syscall.WaitStatus
}

// NewProcesses returns an empty process table.
func NewProcesses() *Processes { return &Processes{waiting: map[int]chan<- syscall.WaitStatus{}} }

// Reap collects ended children for as long as the process lives.
func (p *Processes) Reap() {
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, syscall.SIGCHLD)
	for {
		for p.reapOne() {
		}
		<-ended
	}
}

func (p *Processes) reapOne() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	var status syscall.WaitStatus
	pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
	if waiter := p.waiting[pid]; waiter != nil {
		delete(p.waiting, pid)
		waiter <- status
	}
	return pid > 0 || err == syscall.EINTR
}

// Run implements system.Runner.
func (p *Processes) Run(ctx context.Context, command system.Command, output *os.File, started func(pid int)) error {
	ended := make(chan syscall.WaitStatus, 1)
	pid, err := p.start(command, output, ended)
	if err != nil {
		return fmt.Errorf("start %s: %w", command.Args[0], err)
	}
	started(pid)
	select {
	case status := <-ended:
		if status.Signaled() {
			return fmt.Errorf("exit code %d", 128+int(status.Signal()))
		}
		return fmt.Errorf("exit code %d", status.ExitStatus())
	case <-ctx.Done():
	}
	_ = syscall.Kill(pid, syscall.SIGTERM) // it may have just ended
	select {
	case <-ended:
	case <-time.After(stopGrace):
		_ = syscall.Kill(pid, syscall.SIGKILL)
		<-ended
	}
	return ctx.Err()
}

func (p *Processes) start(command system.Command, output *os.File, ended chan<- syscall.WaitStatus) (int, error) {
	null, err := os.Open(os.DevNull)
	if err != nil {
		return 0, err
	}
	defer null.Close()

	p.mu.Lock()
	defer p.mu.Unlock()
	pid, err := syscall.ForkExec(command.Path, command.Args, &syscall.ProcAttr{
		Dir:   "/",
		Env:   append([]string{"PATH=" + system.ProgramsDir + ":/usr/sbin:/usr/bin:/sbin:/bin"}, command.Env...),
		Files: []uintptr{null.Fd(), output.Fd(), output.Fd()},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	if err == nil {
		p.waiting[pid] = ended
	}
	return pid, err
}

// Signal signals the guest's processes whose program name matches, and returns how many there were.
// It must be called after EnterRoot, when /proc shows nothing but the guest.
func Signal(sig syscall.Signal, matches func(program string) bool) int {
	entries, _ := os.ReadDir("/proc") // EnterRoot mounted it
	count := 0
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || pid == 1 {
			continue
		}
		arguments, _ := os.ReadFile(filepath.Join("/proc", entry.Name(), "cmdline")) // it may have just ended
		program, _, _ := strings.Cut(string(arguments), "\x00")
		if program != "" && matches(filepath.Base(program)) && syscall.Kill(pid, sig) == nil {
			count++
		}
	}
	return count
}
