//go:build linux

// Command furrow-lab-addon is the one binary in all of the lab's images. It acts on the name it is called by.
package main

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/furrow-dev/furrow/e2e/internal/addons"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := addons.Run(ctx, filepath.Base(os.Args[0]), os.Args[1:])
	stop()
	if err != nil {
		slog.Error(err.Error())
		os.Exit(1)
	}
}
