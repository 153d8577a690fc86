//go:build bench

package bench

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/pki"
	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/store"
)

// The targets, at the larger size.
const (
	mostMiB       = 250
	mostLatency   = 100 * time.Millisecond
	mostReconnect = 10 * time.Second
)

var (
	window   = flag.Duration("window", 30*time.Second, "how long each coordinator is measured")
	profiles = flag.String("profiles", "", "a directory for the coordinator's CPU and heap profiles")
)

// figures are those of one coordinator.
type figures struct {
	outcome
	reconnect        time.Duration
	peakMiB, percent float64
}

func (f figures) percentile(p int) time.Duration {
	return f.Latencies[(len(f.Latencies)-1)*p/100].Round(100 * time.Microsecond)
}

// BenchmarkCoordinator gives the real agent links, Board, engine, diagnosis, store and status feed a
// process of their own, and this one plays the agents. What Harvester, Talos and Kubernetes would say is
// in the Snapshot at its full size, but their watches do not run.
func BenchmarkCoordinator(b *testing.B) {
	if dir := os.Getenv(dirVariable); dir != "" {
		coordinate(b, dir)
		_, _ = io.Copy(io.Discard, os.Stdin) // It stays, to be measured.
		return
	}
	var small, large figures
	if !b.Run("100", func(b *testing.B) { small = measure(b, 100) }) || !b.Run("1000", func(b *testing.B) { large = measure(b, 1000) }) {
		return
	}
	if small.States == 0 || large.States == 0 {
		return // only one size was asked for
	}
	const at = "coordinator with 1,000 agents, "
	Target(large.peakMiB < mostMiB, at+"peak RSS: %.0f MiB; target under %d", large.peakMiB, mostMiB)
	Target(large.percentile(99) < mostLatency, at+"report to visible, p99: %s; target under %s", large.percentile(99), mostLatency)
	Target(large.reconnect <= mostReconnect, at+"all reconnected after a restart: %.2f s; target within %s", large.reconnect.Seconds(), mostReconnect)
	memory, cpu := large.peakMiB/small.peakMiB, large.percent/small.percent
	Target(max(memory, cpu) <= 10, at+"against 100: %.1f times the memory and %.1f times the CPU, at %.0f%% of a core; target at most 10",
		memory, cpu, large.percent)
}

// measure kills a first coordinator once it has every agent, and measures the one that takes its place.
func measure(b *testing.B, nodes int) (f figures) {
	dir := prepare(b, nodes)
	first, _ := startCoordinator(b, dir)
	time.Sleep(time.Second)
	check(b, first.Kill())

	began := time.Now()
	second, output := startCoordinator(b, dir)
	f.reconnect = time.Since(began)
	before := UsageOf(b, second.Pid)
	check(b, json.NewDecoder(output).Decode(&f.outcome))
	after := UsageOf(b, second.Pid)
	f.peakMiB, f.percent = after.PeakMiB, after.PercentSince(before)
	if sent := nodes * int(*window/changeInterval); len(f.Latencies) < max(1, sent*9/10) {
		b.Fatalf("the feed showed %d changes, of about %d", len(f.Latencies), sent)
	}
	fmt.Printf("%d agents for %s: peak %.0f MiB, %.1f%% of a core, reconnected in %.2f s; %d changes visible after %s (median) and %s (p99); %d states, phase %s\n",
		nodes, window, f.peakMiB, f.percent, f.reconnect.Seconds(), len(f.Latencies), f.percentile(50), f.percentile(99), f.States, f.Phase)
	if len(f.Findings) > 0 {
		b.Logf("findings, the first of which is %s", f.Findings[0])
	}
	if *profiles != "" {
		time.Sleep(time.Second) // for them to be written
	}
	return f
}

// prepare starts the agents, and returns the directory from which a coordinator starts.
func prepare(b *testing.B, nodes int) string {
	state, dir := grownCluster(b, nodes), b.TempDir()
	authority, err := pki.NewAuthority(state.Record.UID)
	check(b, err)
	told := site{Snapshot: state.Snapshot, Ports: map[string]uint16{}}
	for name, node := range state.Snapshot.Nodes {
		told.Ports[name] = startAgent(b, authority, name, node.Agent.Report)
		node.Agent = snapshot.Agent{}
		told.Snapshot.Nodes[name] = node
	}
	encoded, err := json.Marshal(told)
	check(b, err)
	check(b, os.WriteFile(filepath.Join(dir, siteFile), encoded, 0o600))
	secrets := record.Secrets{Authority: authority, GossipKey: pki.NewGossipKey()}
	check(b, store.Bolt{Path: filepath.Join(dir, recordFile)}.Put(b.Context(), state.Record, secrets))
	return dir
}

// startCoordinator returns once the new process shows every agent as connected.
func startCoordinator(b *testing.B, dir string) (*os.Process, io.Reader) {
	command := exec.CommandContext(b.Context(), os.Args[0], "-test.run=^$", "-test.bench=^BenchmarkCoordinator$", "-test.benchtime=1x",
		"-window="+window.String(), "-profiles="+*profiles)
	command.Env, command.Stderr = append(os.Environ(), dirVariable+"="+dir), os.Stderr
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	_, err := command.StdinPipe()
	check(b, err)
	pipe, err := command.StdoutPipe()
	check(b, err)
	check(b, command.Start())
	b.Cleanup(func() { _ = command.Wait() })
	defer time.AfterFunc(2*time.Minute, func() { _ = command.Process.Kill() }).Stop()
	output := bufio.NewReader(pipe)
	if line, _ := output.ReadString('\n'); line != "connected\n" {
		rest, _ := io.ReadAll(output)
		b.Fatalf("the coordinator never had every agent: %s%s", line, rest)
	}
	return command.Process, output
}
