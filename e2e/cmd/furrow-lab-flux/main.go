// Command furrow-lab-flux is the binary in the lab's Flux images. It acts on the name it is called by.
package main

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/furrow-dev/furrow/e2e/internal/addons/flux"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	err := flux.Run(ctx, filepath.Base(os.Args[0]))
	if stop(); err != nil {
		slog.Error(err.Error())
		os.Exit(1)
	}
}
