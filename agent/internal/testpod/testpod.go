// Package testpod holds the jobs of the pods that `furrow verify` starts. They need no privilege and no
// credentials.
package testpod

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"sync"
	"time"

	"github.com/furrow-dev/furrow/protocol"
)

const (
	// payloadBytes takes many full-sized packets, so that a path that loses only those fails.
	payloadBytes = 64 << 10
	// A fetch is tried for fetchPatience, since a new Service takes a moment to reach each node.
	fetchPatience = 10 * time.Second
	fetchTimeout  = 3 * time.Second
	fetchRetry    = 250 * time.Millisecond
)

// Run does a job on each argument after the token, side by side.
func Run(ctx context.Context, job string, args []string) error {
	do := map[string]func(context.Context, string, []byte) error{
		protocol.TestPodServe: serve, protocol.TestPodFetch: fetch, protocol.TestPodWrite: write, protocol.TestPodRead: read,
	}[job]
	if do == nil || len(args) < 2 || args[0] == "" {
		return fmt.Errorf("usage: -%s serve|fetch|write|read TOKEN ADDRESS|FILE", protocol.TestPodFlag)
	}
	payload := bytes.Repeat([]byte(args[0]+"\n"), payloadBytes/(len(args[0])+1)+1)
	failures := make([]error, len(args[1:]))
	var running sync.WaitGroup
	for i, argument := range args[1:] {
		running.Go(func() {
			if err := do(ctx, argument, payload); err != nil {
				failures[i] = fmt.Errorf("%s: %w", argument, err)
			}
		})
	}
	running.Wait()
	return errors.Join(failures...)
}

func serve(ctx context.Context, address string, payload []byte) error {
	server := &http.Server{
		Addr: address, ReadHeaderTimeout: fetchTimeout,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(payload) }),
	}
	context.AfterFunc(ctx, func() { server.Close() })
	if err := server.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func fetch(ctx context.Context, address string, payload []byte) error {
	client := &http.Client{Timeout: fetchTimeout, Transport: &http.Transport{DisableKeepAlives: true}}
	patience, cancel := context.WithTimeout(ctx, fetchPatience)
	defer cancel()
	for {
		err := fetchOnce(client, address, payload)
		if err == nil {
			return nil
		}
		select {
		case <-patience.Done():
			return err
		case <-time.After(fetchRetry):
		}
	}
}

func fetchOnce(client *http.Client, address string, payload []byte) error {
	response, err := client.Get("http://" + address)
	if failure, ok := errors.AsType[*url.Error](err); ok && failure.Timeout() {
		return errors.New("no answer")
	} else if cause, ok := errors.AsType[*net.OpError](err); ok {
		return cause.Err
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, int64(len(payload))+1))
	if err != nil {
		return fmt.Errorf("the answer broke off after %d of %d bytes", len(body), len(payload))
	}
	if !bytes.Equal(body, payload) {
		return fmt.Errorf("something else answers there, with %s", response.Status)
	}
	return nil
}

func write(_ context.Context, path string, payload []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o644)
	if err != nil {
		return errors.Unwrap(err)
	}
	_, err = file.Write(payload)
	return errors.Join(err, file.Sync(), file.Close())
}

func read(_ context.Context, path string, payload []byte) error {
	contents, err := os.ReadFile(path)
	if err != nil {
		return errors.Unwrap(err)
	}
	if !bytes.Equal(contents, payload) {
		return fmt.Errorf("its %d bytes are not the %d that were written", len(contents), len(payload))
	}
	return nil
}
