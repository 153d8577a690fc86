// Package pod is what every addon's container starts with.
package pod

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/addons/control"
	"github.com/furrow-dev/furrow/e2e/internal/addons/kube"
)

// Container is a program's view of where it runs.
type Container struct {
	// Args excludes the program's name.
	Args []string
	API  *kube.Client
	Lab  *control.Lab
}

// Serve listens on address and answers in the background until ctx ends.
func Serve(ctx context.Context, address string, handler http.Handler) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("start server: %w", err)
	}
	ServeOn(ctx, listener, handler)
	return nil
}

// ServeOn answers in the background until ctx ends, or until the function that it returns is called.
func ServeOn(ctx context.Context, listener net.Listener, handler http.Handler) (stop func()) {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	stop = func() {
		server.Close()
		listener.Close() // the server may not have taken it over yet
	}
	context.AfterFunc(ctx, stop)
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Printf("serve on %s: %v", listener.Addr(), err)
		}
	}()
	return stop
}

// Healthy answers every request on address with 200, as a probe or metrics port does.
func Healthy(ctx context.Context, address string) error {
	return Serve(ctx, address, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
}
