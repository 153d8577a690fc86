//go:build linux

// Command furrow-agent reports a Talos node's own signals to its Furrow coordinator.
package main

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strconv"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/furrow-dev/furrow/agent/internal/probe"
	"github.com/furrow-dev/furrow/agent/internal/report"
	"github.com/furrow-dev/furrow/agent/internal/server"
	"github.com/furrow-dev/furrow/agent/internal/state"
	"github.com/furrow-dev/furrow/agent/internal/testpod"
	"github.com/furrow-dev/furrow/protocol"
	agentv1 "github.com/furrow-dev/furrow/protocol/furrow/agent/v1"
)

// talosAddress is the node's own Talos API.
const talosAddress = "127.0.0.1:50000"

// version is set by the linker.
var version = "dev"

func main() {
	stateDir := flag.String("state-dir", protocol.StateDir, "directory that holds the agent's credentials")
	printVersion := flag.Bool("version", false, "print the version")
	job := flag.String(protocol.TestPodFlag, "", "do this `job` for furrow verify, instead of running the agent")
	flag.Parse()
	if *printVersion {
		fmt.Println(version)
		return
	}
	// The agent mostly waits. More threads and a roomier heap would only take from the node.
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(25)

	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	if *job != "" {
		if err := testpod.Run(ctx, *job, flag.Args()); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	err := run(ctx, *stateDir, log)
	stop()
	if err != nil {
		log.Error("the agent cannot run", "error", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, stateDir string, log *slog.Logger) error {
	own, err := state.LoadCredential(stateDir, protocol.AgentFile)
	if err != nil {
		return err
	}
	reader, err := state.LoadCredential(stateDir, protocol.TalosFile)
	if err != nil {
		return err
	}
	node, err := protocol.NodeName(own.Current().Certificate.Leaf)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", ":"+strconv.Itoa(protocol.AgentPort))
	if err != nil {
		return err
	}
	defer listener.Close()
	log.Info("started", "node", node, "version", version, "port", protocol.AgentPort)

	board, orders := report.NewBoard(), state.LoadOrders(stateDir, log)
	board.Post(&agentv1.Report{Build: &agentv1.Build{Version: version}})
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return probe.Network(ctx, board) })
	group.Go(func() error { return probe.Mounts(ctx, board, stateDir, protocol.VolumeDir) })
	go probe.Talos(ctx, board, talosAddress, node, reader)
	go probe.ARP(ctx, board, orders)
	go probe.Gossip(ctx, board, orders, node)
	go probe.PathMTU(ctx, board, orders, node)
	go probe.DNS(ctx, board)
	go probe.NTP(ctx, board)
	go orders.Store(ctx)
	group.Go(func() error {
		awaitFirstReport(ctx, board)
		return (&server.Server{Board: board, Orders: orders, Agent: own, Talos: reader}).Serve(ctx, listener)
	})
	return group.Wait()
}

// awaitFirstReport waits for the sections whose absence would read as a node with no address or
// no volume.
func awaitFirstReport(ctx context.Context, board *report.Board) {
	for ctx.Err() == nil {
		current, changed := board.Get()
		if current.GetNetwork() != nil && current.GetMounts() != nil {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}
