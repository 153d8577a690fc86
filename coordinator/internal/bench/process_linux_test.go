//go:build bench

package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"runtime/pprof"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/agentlink"
	"github.com/furrow-dev/furrow/coordinator/internal/engine"
	"github.com/furrow-dev/furrow/coordinator/internal/incluster"
	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/situation"
	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/coordinator/internal/store"
)

// dirVariable is set only in the coordinator's process, and names the directory of these files.
const (
	dirVariable = "FURROW_BENCH_DIR"
	recordFile  = "record.db"
	siteFile    = "site.json"
)

// site is what the coordinator is told instead of observing it.
type site struct {
	// Snapshot has no agents.
	Snapshot snapshot.Snapshot
	Ports    map[string]uint16
}

// outcome is the coordinator's second and last line. Its first says that every agent is connected.
type outcome struct {
	// Latencies are sorted, and run from an agent's sending a change to the status feed's showing it.
	Latencies []time.Duration
	States    int
	// Findings is empty and Phase is Ready unless the cluster was not at rest.
	Findings []string
	Phase    status.Phase
}

// agentsOnly is a world in which the agents alone are observed, and in which every action succeeds.
type agentsOnly struct {
	ctx     context.Context
	board   *snapshot.Board
	secrets record.Secrets
	ports   map[string]uint16
	orders  agentlink.Orders
}

func (w *agentsOnly) Follow(s *situation.Situation, _ steps.Graph) {
	order := agentlink.Order{GossipKey: w.secrets.AgentsKey(s.Record), Probe: []netip.Addr{s.Spec.Network.VIP}}
	for _, node := range s.Nodes {
		order.Peers = append(order.Peers, agentlink.Peer{Name: node.Name, Address: node.Record.Address})
	}
	if err := w.orders.Set(order); err != nil {
		panic(err)
	}
	for name, port := range w.ports {
		config := agentlink.Config{Address: netip.AddrFrom4([4]byte{127, 0, 0, 1}), Port: port, Node: name, Incarnation: 1, Authority: w.secrets.Authority}
		go agentlink.Link(w.ctx, config, &w.orders, func(a snapshot.Agent) { w.board.SetAgent(name, a) }) //nolint:errcheck // it publishes its error
	}
	w.ports = nil
}

func (*agentsOnly) Do(context.Context, *situation.Situation, steps.Graph, steps.Action) error {
	return nil
}
func (*agentsOnly) Rest() {}

// coordinate is the coordinator's process.
func coordinate(b *testing.B, dir string) {
	incluster.SpareMemory()
	ctx, kept := b.Context(), store.Bolt{Path: filepath.Join(dir, recordFile)}
	r, secrets, err := kept.Load(ctx)
	check(b, err)
	var told site
	contents, err := os.ReadFile(filepath.Join(dir, siteFile))
	check(b, err)
	check(b, json.Unmarshal(contents, &told))
	board, feed := snapshot.NewBoard(told.Snapshot.Local), status.NewFeed()
	board.Update(func(s *snapshot.Snapshot) { *s = told.Snapshot })
	config := engine.Config{
		Mode: engine.Act, Record: r, Secrets: secrets, Store: kept, Board: board, Feed: feed, Log: slog.New(slog.DiscardHandler),
		World: &agentsOnly{ctx: ctx, board: board, secrets: secrets, ports: told.Ports},
	}
	go engine.Run(ctx, config, func(status.State) bool { return false }) //nolint:errcheck // it ends with the process

	for state := range feed.States(ctx, 0) {
		if !slices.ContainsFunc(state.Report.Nodes, func(n status.Node) bool { return !n.Agent.Connected }) {
			break
		}
	}
	fmt.Println("connected")
	if *profiles != "" {
		defer profile(b, fmt.Sprintf("%s/%d", *profiles, len(r.Nodes)))()
	}
	check(b, json.NewEncoder(os.Stdout).Encode(follow(ctx, feed)))
}

// follow times every change that the feed shows after the first state.
func follow(ctx context.Context, feed *status.Feed) (o outcome) {
	ctx, cancel := context.WithTimeout(ctx, *window)
	defer cancel()
	var last status.Report
	for state := range feed.States(ctx, 0) {
		now := time.Now()
		for i, node := range last.Nodes {
			if version := state.Report.Nodes[i].Agent.Version; version != node.Agent.Version {
				if sent, err := strconv.ParseInt(version, 10, 64); err == nil {
					o.Latencies = append(o.Latencies, now.Sub(time.Unix(0, sent)))
				}
			}
		}
		last = state.Report
		o.States++
	}
	slices.Sort(o.Latencies)
	o.Phase = last.Phase
	for _, f := range last.Findings {
		o.Findings = append(o.Findings, fmt.Sprint(f.Code, " ", f.Subject))
	}
	return o
}

func profile(b *testing.B, prefix string) (stop func()) {
	cpu, err := os.Create(prefix + ".cpu")
	check(b, err)
	heap, err := os.Create(prefix + ".heap")
	check(b, err)
	check(b, pprof.StartCPUProfile(cpu))
	return func() {
		pprof.StopCPUProfile()
		check(b, pprof.WriteHeapProfile(heap))
	}
}
