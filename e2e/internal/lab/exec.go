//go:build linux

package lab

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/furrow-dev/furrow/e2e/internal/programs"
	"github.com/furrow-dev/furrow/e2e/internal/sandbox"
)

// exitNotFound is what a shell returns for a command that it cannot find.
const exitNotFound = 127

type command struct {
	Host string   `json:"host"`
	Args []string `json:"args"`
	Env  []string `json:"env"`
	Dir  string   `json:"dir"`
}

// Exec runs a command on a host of the lab with this process's streams, environment and working directory,
// and returns its exit code. Signals go to the command's process group, which is killed if this process is.
func Exec(dir, host string, args []string) (int, error) {
	workDir, err := os.Getwd()
	if err != nil {
		return 0, fmt.Errorf("find the working directory: %w", err)
	}
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM,
		syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGWINCH, syscall.SIGCONT)
	defer signal.Stop(signals)
	return call(dir, request{Exec: &command{Host: host, Args: args, Env: os.Environ(), Dir: workDir}}, signals)
}

func (s *server) exec(c command, streams [3]*os.File, signals *json.Decoder) (int, error) {
	var host *sandbox.Namespaces
	switch c.Host {
	case "workstation":
		host = s.site.Workstation
	case "spare":
		host = s.site.Spare
	default:
		var err error
		if host, err = s.hypervisor.Enter(c.Host); err != nil {
			return 0, err
		}
		defer host.Close()
	}
	cmd := &exec.Cmd{
		Path: c.Args[0], Args: c.Args, Env: s.environment(c.Env), Dir: c.Dir,
		Stdin: streams[0], Stdout: streams[1], Stderr: streams[2],
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	err := host.Do(func() error {
		if !strings.Contains(cmd.Path, "/") {
			var found bool
			if cmd.Path, found = programs.In(s.searchPath(c.Env), cmd.Path); !found {
				return exec.ErrNotFound
			}
		}
		return cmd.Start()
	})
	if err != nil {
		return exitNotFound, fmt.Errorf("run %s on %s: %w", c.Args[0], c.Host, err)
	}
	return supervise(cmd, signals), nil
}

// supervise passes signals on until the command ends, and returns its exit code as a shell would.
func supervise(cmd *exec.Cmd, signals *json.Decoder) int {
	var ended atomic.Bool
	go func() {
		for connected := true; connected; {
			var next syscall.Signal
			if connected = signals.Decode(&next) == nil; !connected {
				next = syscall.SIGKILL
			}
			if !ended.Load() {
				_ = syscall.Kill(-cmd.Process.Pid, next) // it may have ended just now
			}
		}
	}()
	_ = cmd.Wait() // the status says all
	ended.Store(true)
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal())
	}
	return cmd.ProcessState.ExitCode()
}

// environment is the caller's, with the lab's home, CA and tools, and without proxies, which are out of reach.
func (s *server) environment(callers []string) []string {
	kept := slices.DeleteFunc(slices.Clone(callers), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains([]string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "SSL_CERT_DIR",
			"XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"}, strings.ToUpper(name))
	})
	return append(kept, "HOME="+s.home(), "SSL_CERT_FILE="+s.caFile(), "CURL_CA_BUNDLE="+s.caFile(),
		"PATH="+strings.Join(s.searchPath(callers), ":"))
}

func (s *server) searchPath(callers []string) []string {
	var dirs []string
	for _, entry := range callers {
		if path, ok := strings.CutPrefix(entry, "PATH="); ok {
			dirs = filepath.SplitList(path)
		}
	}
	return slices.DeleteFunc(append(dirs, s.ToolsDir, s.BinDir, "/usr/sbin"), func(dir string) bool { return dir == "" })
}
