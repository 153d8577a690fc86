package system

import (
	"context"
	"maps"
	"os"
	"slices"
	"time"
)

const healthTimeout = 15 * time.Second

// Command is a program to run. Args starts with the name that the program sees as its own.
type Command struct {
	Path string
	Args []string
	Env  []string
}

// Runner starts programs.
type Runner interface {
	// Run returns when the program has ended, and ends it when ctx does. It calls started with its pid.
	Run(ctx context.Context, command Command, output *os.File, started func(pid int)) error
}

// Flags spells settings as command-line flags, in a stable order. Later maps win.
func Flags(settings ...map[string]string) []string {
	merged := map[string]string{}
	for _, more := range settings {
		maps.Copy(merged, more)
	}
	var flags []string
	for _, name := range slices.Sorted(maps.Keys(merged)) {
		flags = append(flags, "--"+name+"="+merged[name])
	}
	return flags
}

// Health says how and when a service is checked.
type Health struct {
	Check func(context.Context) error
	// First is the wait before the first check; Failing and Passing are the waits after one.
	First, Failing, Passing time.Duration
}

// Process is a service's program.
type Process struct {
	Command Command
	// Health.Check is nil for a service without a check.
	Health Health
	// Renew has the program started again, with no change in the service's state.
	Renew <-chan struct{}
}

// Supervise keeps the service's program running until ctx ends.
func (v *Service) Supervise(ctx context.Context, process Process) {
	defer v.Set(Finished, "Service finished successfully")
	for {
		err := v.runOnce(ctx, process)
		if ctx.Err() != nil {
			return
		}
		v.sys.Record("service-exited", v.ID)
		v.Set(Waiting, "Error running Containerd(%s), going to restart forever: task %q failed: %v", v.ID, v.ID, err)
		if !Sleep(ctx, v.sys.Timing.Restart) {
			return
		}
	}
}

func (v *Service) runOnce(ctx context.Context, process Process) error {
	for first := true; ; first = false {
		ended := make(chan error, 1)
		stop := Start(ctx, func(ctx context.Context) {
			stopChecks := func() {}
			err := v.sys.Runner.Run(ctx, process.Command, v.sys.Logs.File(v.ID), func(pid int) {
				if first {
					v.sys.Record("service-started", v.ID)
					v.Set(Running, "Started task %s (PID %d) for container %s", v.ID, pid, v.ID)
				}
				stopChecks = Start(ctx, func(ctx context.Context) { v.checkHealth(ctx, process.Health) })
			})
			stopChecks()
			ended <- err
		})
		select {
		case err := <-ended:
			stop()
			return err
		case <-process.Renew:
			stop()
		}
	}
}

// checkHealth gives a program that has just started some seconds before it counts a failure.
func (v *Service) checkHealth(ctx context.Context, health Health) {
	if health.Check == nil {
		return
	}
	started := time.Now()
	for wait := health.First; Sleep(ctx, wait); {
		attempt, cancel := context.WithTimeout(ctx, healthTimeout)
		problem := health.Check(attempt)
		cancel()
		if wait = health.Passing; problem != nil {
			wait = health.Failing
		}
		if ctx.Err() == nil && (problem == nil || health.First > 0 || time.Since(started) > healthTimeout) {
			v.SetHealth(problem)
		}
	}
}
