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
	"text/tabwriter"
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
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	row := func(name, format string, of func(figures) float64, target string, met bool) {
		fmt.Fprintf(table, "%s\t"+format+"\t"+format+"\t%.1f\t%s: %s\n", name, of(small), of(large), of(large)/of(small), target, Verdict(met))
	}
	linear := func(of func(figures) float64) bool { return of(large) <= 10*of(small) }
	memory, cpu := func(f figures) float64 { return f.peakMiB }, func(f figures) float64 { return f.percent }
	fmt.Fprintf(table, "One coordinator for %s\t100 agents\t1,000 agents\tratio\ttarget\n", window)
	row("peak RSS, MiB", "%.0f", memory, fmt.Sprintf("under %d, and linear", mostMiB), large.peakMiB < mostMiB && linear(memory))
	row("% of a core", "%.1f", cpu, "linear", linear(cpu))
	row("report to visible, p99, ms", "%.1f", func(f figures) float64 { return 1000 * f.percentile(99).Seconds() },
		"under "+mostLatency.String(), large.percentile(99) < mostLatency)
	row("all reconnected after a restart, s", "%.2f", func(f figures) float64 { return f.reconnect.Seconds() },
		"within "+mostReconnect.String(), large.reconnect <= mostReconnect)
	fmt.Fprintf(table, "report to visible, median\t%s\t%s\n", small.percentile(50), large.percentile(50))
	fmt.Fprintf(table, "changes timed; passes\t%d; %d\t%d; %d\n", len(small.Latencies), small.Passes, len(large.Latencies), large.Passes)
	fmt.Fprintf(table, "phase; findings\t%s; %d\t%s; %d\n", small.Phase, len(small.Findings), large.Phase, len(large.Findings))
	check(b, table.Flush())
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
