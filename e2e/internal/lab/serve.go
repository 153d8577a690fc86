//go:build linux

package lab

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/furrow-dev/furrow/e2e/internal/authority"
	"github.com/furrow-dev/furrow/e2e/internal/events"
	"github.com/furrow-dev/furrow/e2e/internal/faults"
	"github.com/furrow-dev/furrow/e2e/internal/harvester"
	"github.com/furrow-dev/furrow/e2e/internal/hypervisor"
	"github.com/furrow-dev/furrow/e2e/internal/machine"
	"github.com/furrow-dev/furrow/e2e/internal/programs"
	"github.com/furrow-dev/furrow/e2e/internal/site"
)

// server is a running lab, seen from inside.
type server struct {
	state
	log        *events.Log
	site       *site.Site
	hypervisor *hypervisor.Hypervisor
	harvester  *harvester.Harvester

	faultsMu sync.Mutex
}

// serve runs the lab in dir until it is killed or dir is deleted. It tells Up on standard output how starting went.
func serve(dir string) error {
	// Catching these also keeps commands from inheriting them as ignored, as they are after nohup.
	ctx, stop := signal.NotifyContext(context.Background(), unix.SIGHUP, unix.SIGINT, unix.SIGTERM)
	defer stop()
	s := &server{}
	listener, err := s.start(ctx, dir)
	if err != nil {
		fmt.Print(err)
		return err
	}
	fmt.Print(readyWord)
	if err := unix.Dup3(unix.Stderr, unix.Stdout, 0); err != nil {
		return fmt.Errorf("let go of the caller: %w", err)
	}
	go s.accept(ctx, listener)
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(time.Second):
		}
		// Without its state nobody could take the lab down.
		if _, err := os.Stat(s.path(stateFile)); errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
}

func (s *server) accept(ctx context.Context, listener *net.UnixListener) {
	for {
		conn, err := listener.AcceptUnix()
		if err != nil {
			slog.Error("accept a request", "error", err)
			time.Sleep(time.Second)
			continue
		}
		go s.handle(ctx, conn)
	}
}

func (s *server) start(ctx context.Context, dir string) (listener *net.UnixListener, err error) {
	if s.state, err = loadState(dir); err != nil {
		return nil, err
	}
	if s.log, err = events.Open(dir, "network"); err != nil {
		return nil, err
	}
	ca, err := authority.New("Furrow lab root")
	if err != nil {
		return nil, err
	}
	if err := ca.Write(s.caFile(), s.caKeyFile()); err != nil {
		return nil, fmt.Errorf("save the lab's CA: %w", err)
	}
	names, err := s.upstreamNames()
	if err != nil {
		return nil, err
	}
	s.site, err = site.Build(ctx, site.Config{Dir: s.runDir(), LogDir: s.logDir(), Programs: s.Programs, ServiceNames: names, Log: s.log})
	if err != nil {
		return nil, err
	}
	if err := s.site.Apply(nil); err != nil {
		return nil, err
	}
	upstream := make(chan error, 1)
	go func() { upstream <- s.startUpstream(names) }()
	if err := errors.Join(s.startHarvester(ctx, ca), <-upstream); err != nil {
		return nil, err
	}
	s.log.Condition("lab-up", s.Profile, "")
	return listen(s.runDir())
}

func (s *server) caKeyFile() string { return filepath.Join(s.runDir(), "ca.key") }

// upstreamNames returns the names of the chart and image hosts, or none when their program is not built.
func (s *server) upstreamNames() ([]string, error) {
	program, ok := programs.In([]string{s.BinDir}, "furrow-lab-upstream")
	if !ok {
		slog.Warn("furrow-lab-upstream is not built, so this lab has no chart or image hosts")
		return nil, nil
	}
	output, err := exec.Command(program, "hosts").Output()
	if err != nil {
		return nil, fmt.Errorf("run %s hosts: %w", program, err)
	}
	return strings.Fields(string(output)), nil
}

func (s *server) startUpstream(names []string) error {
	if len(names) == 0 {
		return nil
	}
	log, err := os.Create(filepath.Join(s.logDir(), "upstream.log"))
	if err != nil {
		return fmt.Errorf("start furrow-lab-upstream: %w", err)
	}
	defer log.Close()
	const address = site.ServicesAddress + ":443"
	cmd := exec.Command(filepath.Join(s.BinDir, "furrow-lab-upstream"), "serve",
		"--dir", s.Dir, "--profile", s.Profile, "--listen", address, "--ca-cert", s.caFile(), "--ca-key", s.caKeyFile())
	if s.CRDDir != "" {
		cmd.Args = append(cmd.Args, "--crds", s.CRDDir)
	}
	cmd.Stdout, cmd.Stderr, cmd.Env = log, log, s.environment(os.Environ())
	if err := s.site.Services.Do(cmd.Start); err != nil {
		return fmt.Errorf("start furrow-lab-upstream: %w", err)
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	for {
		if conn, err := net.Dial("tcp", address); err == nil {
			return conn.Close()
		}
		select {
		case err := <-exited:
			return fmt.Errorf("furrow-lab-upstream ended, see %s: %w", log.Name(), err)
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func (s *server) startHarvester(ctx context.Context, ca *authority.Pair) error {
	log, err := events.Open(s.Dir, "harvester")
	if err != nil {
		return err
	}
	s.hypervisor = hypervisor.New(hypervisor.Config{
		Guest: filepath.Join(s.BinDir, "furrow-lab-node"), Dir: s.runDir(), LogDir: s.logDir(),
		Cgroup: s.Cgroup, Site: s.site, Log: log,
		Lab: machine.Lab{Dir: s.Dir, Profile: s.Profile, CAFile: s.caFile(), Programs: s.Programs.Paths, CNIDir: s.Programs.CNIDir},
	})
	config := harvester.Config{
		Dir: s.runDir(), LogDir: s.logDir(), Kubeconfig: filepath.Join(s.home(), ".butler", "harvester-kubeconfig"),
		APIServer: s.Programs.Paths["kube-apiserver"], CRDDir: s.CRDDir, PublicRoots: ca.CertPEM,
		Realistic: s.Profile == "realistic", Seed: s.Seed, Hypervisor: s.hypervisor, Log: log,
		ServeDHCP: func(agent harvester.DHCPAgent) error { return s.site.ServeDHCP(site.DHCPAgent(agent)) },
	}
	err = s.site.Harvester.Do(func() (err error) {
		config.Listener, err = net.Listen("tcp4", site.HarvesterAddress+":443")
		return err
	})
	if err != nil {
		return fmt.Errorf("listen as Harvester: %w", err)
	}
	s.harvester, err = harvester.Start(ctx, config)
	return err
}

// changeFault adds or clears a fault. A fault that cannot be brought about leaves the lab as it was.
func (s *server) changeFault(ctx context.Context, text string, add bool) error {
	fault, err := faults.Parse(text)
	if err != nil {
		return err
	}
	s.faultsMu.Lock()
	defer s.faultsMu.Unlock()
	board := faults.NewBoard(s.Dir)
	apply := func(set faults.Set) error {
		if err := s.site.Apply(set); err != nil {
			return err
		}
		return s.harvester.Apply(ctx, set)
	}
	if !add {
		if err := board.Clear(fault); err != nil {
			return err
		}
		defer s.log.Condition("fault-cleared", text, "")
		return apply(board.Active())
	}
	before := board.Active()
	if slices.Contains(before, fault) {
		return nil
	}
	if err := apply(append(slices.Clone(before), fault)); err != nil {
		return errors.Join(err, apply(before))
	}
	defer s.log.Condition("fault-added", text, "")
	return board.Add(fault)
}
