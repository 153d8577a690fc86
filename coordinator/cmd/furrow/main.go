// Command furrow builds self-managing Talos Kubernetes clusters on Harvester.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/furrow-dev/furrow/coordinator/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	os.Exit(cli.Run(ctx, os.Args[1:], cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}))
}
