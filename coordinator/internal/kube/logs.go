package kube

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

const (
	logLines    int64 = 10
	logBytes    int64 = 16 << 10
	logAttempts       = 3
	logTimeout        = 5 * time.Second
)

// crashLogs fetches, in the background, the end of the log of each failed run of a container.
type crashLogs struct {
	pods    typedcorev1.PodsGetter
	changed func()
	fetches sync.WaitGroup

	mu    sync.Mutex
	byPod map[string]crashLog
}

type crashLog struct {
	of    crash
	lines []string
}

// attach returns the pods in order, with the logs fetched so far, and starts to fetch those of new
// crashes. A pod keeps its previous crash's lines until newer ones arrive.
func (l *crashLogs) attach(ctx context.Context, pods map[string]pod) []snapshot.Pod {
	l.mu.Lock()
	defer l.mu.Unlock()
	var summaries []snapshot.Pod
	crashing := map[string]crashLog{}
	for _, key := range slices.Sorted(maps.Keys(pods)) {
		p := pods[key]
		if p.crash != (crash{}) {
			log := l.byPod[key]
			if log.of != p.crash {
				l.fetches.Go(func() { l.fetch(ctx, key, pods[key]) })
			}
			crashing[key] = crashLog{of: p.crash, lines: log.lines}
			p.LastLog = log.lines
		}
		summaries = append(summaries, p.Pod)
	}
	l.byPod = crashing
	return summaries
}

// fetch gives up quietly: the log adds to a diagnosis, and the next crash brings another try.
func (l *crashLogs) fetch(ctx context.Context, key string, p pod) {
	for range logAttempts {
		if lines := l.tail(ctx, p.Pod, p.crash.container, p.crash.previous); lines != nil {
			l.store(key, crashLog{of: p.crash, lines: lines})
			return
		}
		if !sleep(ctx, time.Second) {
			return
		}
	}
}

// tail returns the end of a container's log, or nil if there is none to be had.
func (l *crashLogs) tail(ctx context.Context, p snapshot.Pod, container string, previous bool) []string {
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	options := &corev1.PodLogOptions{Container: container, Previous: previous, TailLines: new(logLines), LimitBytes: new(logBytes)}
	raw, err := l.pods.Pods(p.Namespace).GetLogs(p.Name, options).DoRaw(ctx)
	// The kubelet reports a log that has been collected in the body of a success.
	text := strings.TrimSpace(strings.ToValidUTF8(string(raw), "?"))
	if err != nil || text == "" || strings.HasPrefix(text, "unable to retrieve container logs") {
		return nil
	}
	return strings.Split(text, "\n")
}

func (l *crashLogs) store(key string, log crashLog) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if held, ok := l.byPod[key]; ok && held.of.pod == log.of.pod && held.of.container == log.of.container {
		l.byPod[key] = crashLog{of: held.of, lines: log.lines}
		l.changed()
	}
}
