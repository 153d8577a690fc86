package harvester

import (
	"context"
	"net/http"
	"net/url"
	"sync"
)

// Bare is a kube-apiserver and its etcd on loopback, with no CRDs, controllers or webhooks.
type Bare struct {
	URL     *url.URL
	EtcdURL string
	// Admin sends requests with every right.
	Admin *http.Client
}

// StartBare uses the config's Dir, LogDir and APIServer. The server runs until ctx ends, and running
// says when it has stopped.
func StartBare(ctx context.Context, config Config, running *sync.WaitGroup) (Bare, error) {
	server, err := startAPIServer(ctx, config, running)
	if err != nil {
		return Bare{}, err
	}
	return Bare{URL: server.url, EtcdURL: server.etcdURL, Admin: server.admin.rest.Client}, nil
}
