package kube

import (
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/addons/control"
)

const retryInterval = time.Second

// Keyed is any type that embeds Object.
type Keyed interface{ Key() string }

type list[T any] struct {
	Meta  Meta `json:"metadata"`
	Items []T  `json:"items"`
}

// List reads a collection afresh.
func List[T any](ctx context.Context, c *Client, path string) ([]T, error) {
	var all list[T]
	err := c.Get(ctx, path, &all)
	return all.Items, err
}

// Loop runs one function whenever any of the collections that it watches changes.
type Loop struct {
	client *Client
	wake   chan struct{}
	listed []chan struct{}
}

// NewLoop returns a loop that watches nothing yet.
func (c *Client) NewLoop() *Loop { return &Loop{client: c, wake: make(chan struct{}, 1)} }

// Wake asks for another pass.
func (l *Loop) Wake() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// Run waits for each watch's first list, then makes passes until ctx ends. A failed pass is repeated.
func (l *Loop) Run(ctx context.Context, pass func(context.Context) error) {
	for _, listed := range l.listed {
		select {
		case <-ctx.Done():
			return
		case <-listed:
		}
	}
	for backoff := retryInterval; ; {
		var retry <-chan time.Time
		if err := pass(ctx); err != nil && ctx.Err() == nil {
			slog.Error("reconcile", "err", err)
			retry, backoff = time.After(backoff), min(2*backoff, 8*retryInterval)
		} else {
			backoff = retryInterval
		}
		select {
		case <-ctx.Done():
			return
		case <-l.wake:
		case <-retry:
		}
	}
}

// Cache is the last known state of a collection.
type Cache[T Keyed] struct {
	mu    sync.Mutex
	items map[string]T
}

// Watch keeps a cache of the collection at path, which may have a query, until ctx ends. Call it before Run.
func Watch[T Keyed](ctx context.Context, l *Loop, path string) *Cache[T] {
	cache, listed := &Cache[T]{items: map[string]T{}}, make(chan struct{})
	l.listed = append(l.listed, listed)
	markListed := sync.OnceFunc(func() { close(listed) })
	go func() {
		for again := true; again; again = control.Sleep(ctx, retryInterval) {
			err := cache.follow(ctx, l.client, path, func() { markListed(); l.Wake() })
			if err != nil && ctx.Err() == nil {
				slog.Error("watch", "path", path, "err", err)
			}
		}
	}()
	return cache
}

// follow lists, then applies changes until the server ends the watch.
func (c *Cache[T]) follow(ctx context.Context, client *Client, path string, changed func()) error {
	var all list[T]
	if err := client.Get(ctx, path, &all); err != nil {
		return err
	}
	c.mu.Lock()
	clear(c.items)
	for _, item := range all.Items {
		c.items[item.Key()] = item
	}
	c.mu.Unlock()
	changed()

	collection, query, _ := strings.Cut(path, "?")
	stream, err := client.open(ctx, http.MethodGet, collection+"?watch=1&resourceVersion="+all.Meta.ResourceVersion+"&"+query, "", nil)
	if err != nil {
		return err
	}
	defer stream.Close()
	for decoder := json.NewDecoder(stream); c.applyNext(decoder); {
		changed()
	}
	return nil
}

func (c *Cache[T]) applyNext(decoder *json.Decoder) bool {
	var event struct {
		Type   string
		Object T
	}
	if decoder.Decode(&event) != nil || event.Type == "ERROR" {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if event.Type == "DELETED" {
		delete(c.items, event.Object.Key())
	} else {
		c.items[event.Object.Key()] = event.Object
	}
	return true
}

// Get returns the object with that key.
func (c *Cache[T]) Get(key string) (T, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	item, ok := c.items[key]
	return item, ok
}

// Items returns every object, in the order of their keys.
func (c *Cache[T]) Items() []T {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.SortedFunc(maps.Values(c.items), func(a, b T) int { return strings.Compare(a.Key(), b.Key()) })
}
