package harvester

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// mirror keeps a copy of the objects that a query selects. Unlike an informer it knows whether the copy
// is current, and why not, and it does not back off for up to 30 seconds.
type mirror[T any] struct {
	client  *Client
	query   query
	changed func()

	mu      sync.Mutex
	objects map[string]T
	health  health
}

// health is how far a mirror can be trusted.
type health struct {
	// listed stays true after the first list; live is true only while the watch that follows one is open.
	listed, live bool
	failure      *Failure
}

// named is a pointer to a Kubernetes object.
type named[T any] interface {
	*T
	GetName() string
}

// startMirror keeps a mirror until ctx ends, and calls changed after each change.
func startMirror[T any, P named[T]](ctx context.Context, wg *sync.WaitGroup, c *Client, q query, changed func()) *mirror[T] {
	m := &mirror[T]{client: c, query: q, changed: changed}
	wg.Go(func() {
		for ctx.Err() == nil {
			started := time.Now()
			err := m.follow(ctx, func(object *T) string { return P(object).GetName() })
			if ctx.Err() != nil {
				return
			}
			m.interrupted(err)
			_ = sleep(ctx, retryDelay-time.Since(started))
		}
	})
	return m
}

// follow lists, then applies changes until the watch ends. Each watch starts from a new list, so one
// that has expired needs no other care.
func (m *mirror[T]) follow(ctx context.Context, name func(*T) string) error {
	ctx, cancel := context.WithCancel(quiet(ctx))
	defer cancel()
	rejected := m.client.nextRejection()
	listed, err := listWithVersion[T](ctx, m.client, m.query)
	if err != nil {
		return err
	}
	m.update(func() {
		m.objects, m.health.listed = make(map[string]T, len(listed.Items)), true
		for i := range listed.Items {
			m.objects[name(&listed.Items[i])] = listed.Items[i]
		}
	})
	stream, err := m.client.get(m.query).Param("watch", "true").
		Param("resourceVersion", listed.Metadata.ResourceVersion).Stream(ctx)
	if err != nil {
		return m.client.explain("watch", m.query.kind, err)
	}
	defer stream.Close()
	go func() {
		select {
		case <-rejected:
			cancel()
		case <-ctx.Done():
		}
	}()
	m.update(func() { m.health.live, m.health.failure = true, nil })
	decoder := json.NewDecoder(stream)
	for m.applyNext(decoder, name) {
	}
	return nil
}

// applyNext reports whether the watch goes on. Why it ended does not matter: the next list tells.
func (m *mirror[T]) applyNext(decoder *json.Decoder, name func(*T) string) bool {
	var event metav1.WatchEvent
	if decoder.Decode(&event) != nil || watch.EventType(event.Type) == watch.Error {
		return false
	}
	var object T
	if json.Unmarshal(event.Object.Raw, &object) != nil {
		return false
	}
	switch watch.EventType(event.Type) {
	case watch.Added, watch.Modified:
		m.update(func() { m.objects[name(&object)] = object })
	case watch.Deleted:
		m.update(func() { delete(m.objects, name(&object)) })
	}
	return true
}

func (m *mirror[T]) interrupted(err error) {
	m.update(func() {
		m.health.live = false
		request, ok := errors.AsType[*requestError](err)
		if !ok {
			return
		}
		failure := request.failure
		if m.health.failure != nil {
			failure.Since = m.health.failure.Since
		}
		m.health.failure = &failure
	})
}

func (m *mirror[T]) update(change func()) {
	m.mu.Lock()
	change()
	m.mu.Unlock()
	m.changed()
}

// read returns the objects in order of name. They must not be changed.
func (m *mirror[T]) read() ([]T, health) {
	m.mu.Lock()
	defer m.mu.Unlock()
	objects := make([]T, 0, len(m.objects))
	for _, name := range slices.Sorted(maps.Keys(m.objects)) {
		objects = append(objects, m.objects[name])
	}
	return objects, m.health
}
