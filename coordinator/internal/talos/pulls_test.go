package talos

import (
	"testing"

	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

func TestPullErrorBecomesTheLastEvent(t *testing.T) {
	const (
		own     = "Running pre state"
		failure = `retrying error: failed to pull image "registry.k8s.io/etcd:v3.6.7": 429 Too Many Requests`
	)
	for _, test := range []struct {
		name, state, before, want string
		log                       []string
	}{
		{"while it retries", statePreparing, own, failure, []string{"2026/01/01 10:00:00 " + failure}},
		{"after the line has left the tail", statePreparing, failure, failure, []string{"other"}},
		{"not once it waits to join", statePreparing, failure, own, []string{failure, "etcd is waiting to join the cluster"}},
		{"not once it runs", stateRunning, failure, own, []string{failure}},
	} {
		got := withPullErrors(map[string]snapshot.Service{"etcd": {State: test.state, LastEvent: own}},
			map[string]snapshot.Service{"etcd": {LastEvent: test.before}}, test.log)
		equal(t, test.name, got["etcd"].LastEvent, test.want)
	}
}
