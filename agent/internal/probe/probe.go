//go:build linux

// Package probe holds the agent's probes. Each runs until its context ends, and posts one section
// of the report. A failure of the thing probed is a result; an error means that the probe cannot work.
package probe

import (
	"context"
	"errors"
	"os"
	"strings"
	"syscall"
	"time"
)

// sleep reports whether the time passed before the context ended.
func sleep(ctx context.Context, duration time.Duration) bool {
	timer := time.NewTimer(duration)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return false
	case <-timer.C:
		return true
	}
}

// nudge wakes the reader of a channel with room for one, unless it is already due to wake.
func nudge(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// describe words a failure without the local port, which would make every attempt a change.
func describe(err error) string {
	if err == nil {
		return ""
	}
	if errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded) {
		return "no answer"
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	return text(err.Error())
}

// text makes a string fit for a message, which must be UTF-8 and of bounded size.
func text(s string) string {
	return strings.ToValidUTF8(s[:min(len(s), 1024)], "?")
}
