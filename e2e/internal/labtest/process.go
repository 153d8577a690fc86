package labtest

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"
)

// Result is how a command ended. One that a signal ended has exit code 128 plus its number; after Kill, -1.
type Result struct {
	Stdout, Stderr string
	ExitCode       int
}

// Err is nil for exit code 0, and otherwise holds the code and the output.
func (r Result) Err() error {
	if r.ExitCode == 0 {
		return nil
	}
	return fmt.Errorf("exit code %d\n%s%s", r.ExitCode, r.Stdout, r.Stderr)
}

// Process is a command that runs on a host of the lab.
type Process struct {
	lab            *Lab
	cmd            *exec.Cmd
	stdout, stderr output
	done           chan struct{}
}

// output can be read while it is written.
type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(data)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// Command prepares a command for a host, for a caller who wants to set its streams or environment. BinDir
// is first on its PATH, and the developer's own clusters are not in its environment.
func (l *Lab) Command(host string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(l.t.Context(), l.program(), append([]string{"exec", "--dir", l.Dir, "--on", host, "--"}, args...)...)
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); name != "FURROW_HOME" && name != "KUBECONFIG" && name != "TALOSCONFIG" {
			cmd.Env = append(cmd.Env, entry)
		}
	}
	cmd.Env = append(cmd.Env, "PATH="+l.BinDir+":"+os.Getenv("PATH"))
	cmd.WaitDelay = 5 * time.Second // for children that keep its streams open
	return cmd
}

// Start starts a command on a host. It is killed when the test ends.
func (l *Lab) Start(host string, args ...string) *Process {
	l.t.Helper()
	p := &Process{lab: l, cmd: l.Command(host, args...), done: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	if err := p.cmd.Start(); err != nil {
		l.t.Fatalf("start %v on %s: %v", args, host, err)
	}
	go func() {
		defer close(p.done)
		_ = p.cmd.Wait() // the exit code says all
	}()
	return p
}

// Run runs a command on a host to its end, whatever its exit code.
func (l *Lab) Run(host string, args ...string) Result {
	l.t.Helper()
	return l.Start(host, args...).Wait()
}

// MustRun runs a command that must succeed, and returns its standard output without the space around it.
func (l *Lab) MustRun(host string, args ...string) string {
	l.t.Helper()
	result := l.Run(host, args...)
	if result.ExitCode != 0 {
		l.t.Fatalf("%v on %s: exit code %d\n%s%s", args, host, result.ExitCode, result.Stdout, result.Stderr)
	}
	return strings.TrimSpace(result.Stdout)
}

// Done is closed when the command has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Stdout is what the command has printed so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr is what the command has printed so far to standard error.
func (p *Process) Stderr() string { return p.stderr.String() }

// Wait returns once the command has ended.
func (p *Process) Wait() Result {
	<-p.done
	return Result{Stdout: p.Stdout(), Stderr: p.Stderr(), ExitCode: p.cmd.ProcessState.ExitCode()}
}

// Signal sends the command a signal that it can catch.
func (p *Process) Signal(signal os.Signal) {
	p.lab.t.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil {
		p.lab.t.Fatalf("signal %v: %v\n%s", p.cmd.Args, err, p.Stderr())
	}
}

// Kill ends the command with SIGKILL, and returns once it is gone.
func (p *Process) Kill() Result {
	_ = p.cmd.Process.Kill() // it may have ended already
	return p.Wait()
}
