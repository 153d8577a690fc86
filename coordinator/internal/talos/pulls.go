package talos

import (
	"context"
	"regexp"
	"strings"

	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

const (
	statePreparing   = "Preparing"
	machinedLogLines = 300
	pullRetried      = "retrying error: failed to pull image"
)

// pullError matches a retry of the pull of kubelet's or etcd's image, and gives the service's name.
var pullError = regexp.MustCompile(pullRetried + ` "[^"]*/(kubelet|etcd)[:@].*`)

// pullLog reads machined's log while a service prepares. Talos retries a pull for twenty minutes, and
// meanwhile tells of its errors nowhere else.
func (n *connection) pullLog(ctx context.Context, services map[string]snapshot.Service) (lines []string) {
	if services["kubelet"].State == statePreparing || services["etcd"].State == statePreparing {
		lines, _ = n.logTail(ctx, "machined", machinedLogLines) // without it the reason stays unknown
	}
	return lines
}

// withPullErrors makes a failing pull the last event of the service that waits for it. Talos logs each
// error only once, so one that was seen before outlasts the log's tail.
func withPullErrors(services, before map[string]snapshot.Service, log []string) map[string]snapshot.Service {
	failures := map[string]string{}
	for name, service := range before {
		if strings.HasPrefix(service.LastEvent, pullRetried) {
			failures[name] = service.LastEvent
		}
	}
	for _, line := range log {
		if match := pullError.FindStringSubmatch(line); match != nil {
			failures[match[1]] = sourcePort.ReplaceAllString(match[0], "")
		} else if strings.Contains(line, "etcd is waiting to join") {
			delete(failures, "etcd") // it goes on preparing, with its image
		}
	}
	for name, failure := range failures {
		if service := services[name]; service.State == statePreparing {
			service.LastEvent = failure
			services[name] = service
		}
	}
	return services
}
