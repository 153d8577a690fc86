// Package verify proves that a cluster does its job: it looks at what was installed, and then uses it,
// with test pods in a namespace that it removes again.
package verify

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/statedir"
	"github.com/furrow-dev/furrow/coordinator/internal/workstation"
)

// Options say what to check.
type Options struct {
	// Failover adds the check that moves the VIP.
	Failover bool
	// Only names the checks to run. When it is empty all do.
	Only []string
	// Timeout bounds each wait for a pod, a volume, the VIP or the removal of the test objects.
	Timeout time.Duration
	// Finished is called with each result as it comes, by one goroutine at a time.
	Finished func(Result)
}

// check returns what it proved. Its error is a *failure, a skip, or that of a request.
type check struct {
	name string
	run  func(context.Context) (string, error)
}

// checks lists those that run side by side, in the order of the report.
func (r *run) checks() []check {
	checks := []check{{"nodes", r.checkNodes}, {"vip", r.checkVIP}}
	for _, addon := range r.graph.Addons {
		checks = append(checks, check{"addon/" + addon.Name, func(ctx context.Context) (string, error) { return r.checkAddon(ctx, addon) }})
	}
	return append(checks,
		check{"pool", r.checkPool},
		check{"console", r.checkConsole},
		check{"pod-network", r.checkPodNetwork},
		check{"service", r.checkService},
		check{"volume", r.checkVolume},
		check{"ingress", r.checkIngress},
	)
}

// Run checks the named cluster. When ctx ends it removes its test objects, and reports the checks that
// had not finished as skipped.
func Run(ctx context.Context, root statedir.Root, name string, options Options) (Report, error) {
	// The observers outlast an interrupt, as the removal does.
	observing, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	r, err := connect(ctx, observing, root, name, options)
	if err != nil {
		return Report{}, err
	}
	return r.all(ctx)
}

func (r *run) all(ctx context.Context) (Report, error) {
	checks, err := chosen(r.checks(), r.Only)
	if err == nil && r.Failover {
		err = r.failoverPossible()
	}
	if err != nil {
		return Report{}, workstation.InputError{Err: err}
	}
	report := Report{Cluster: r.spec.Cluster.Name}
	api := r.do(ctx, check{"api", r.checkAPI})
	do := func(ctx context.Context, c check) Result {
		if api.State == Failed {
			c.run = func(context.Context) (string, error) { return "", skip("the Kubernetes API does not answer") }
		}
		return r.do(ctx, c)
	}

	results := make([]Result, len(checks))
	var running sync.WaitGroup
	for i, c := range checks {
		running.Go(func() { results[i] = do(ctx, c) })
	}
	running.Wait()
	report.Checks = append([]Result{api}, results...)
	report.Checks = append(report.Checks, do(context.WithoutCancel(ctx), check{"cleanup", func(context.Context) (string, error) {
		return r.space.remove(ctx, r.Timeout)
	}}))
	// Last and alone, so that it disturbs no other check and none disturbs its figure.
	if r.Failover {
		report.Checks = append(report.Checks, do(ctx, check{"failover", r.checkFailover}))
		report.Failover = r.moved
	}
	return report, nil
}

func (r *run) do(ctx context.Context, c check) Result {
	began, proved, err := time.Now(), "", ctx.Err()
	if err == nil {
		proved, err = c.run(ctx)
	}
	if err != nil && ctx.Err() != nil {
		err = skip("interrupted")
	}
	result := r.resultOf(c.name, proved, err)
	result.Seconds = time.Since(began).Round(time.Millisecond).Seconds()
	r.reporting.Lock()
	defer r.reporting.Unlock()
	r.Finished(result)
	return result
}

// chosen keeps the checks that only names. "addon" names those of every addon.
func chosen(checks []check, only []string) ([]check, error) {
	if len(only) == 0 {
		return checks, nil
	}
	names := []string{"api", "cleanup", "addon"}
	for _, c := range checks {
		names = append(names, c.name)
	}
	for _, name := range only {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("--only: this cluster has no check %q. It has: %s", name, strings.Join(names, ", "))
		}
	}
	return slices.DeleteFunc(checks, func(c check) bool {
		kind, _, _ := strings.Cut(c.name, "/")
		return !slices.Contains(only, c.name) && !slices.Contains(only, kind)
	}), nil
}
