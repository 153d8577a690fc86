// Package testpod holds the jobs of the pods that `furrow verify` starts. They need no privilege and no
// credentials.
package testpod

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/furrow-dev/furrow/protocol"
)

// payloadBytes takes many full-sized packets, so that a path that loses only those fails.
const payloadBytes = 64 << 10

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
