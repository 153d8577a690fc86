package kube

import (
	"context"
	"fmt"
	"maps"
	"path"
	"reflect"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

const listTimeout = 20 * time.Second

// collection is the part of a typed client that lists and watches. L is its list type.
type collection[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// table holds a summary of each watched object, by namespace/name. Rows are replaced, never changed.
type table[V any] struct {
	mu   sync.Mutex
	rows map[string]V
}

// set stores a row, or removes it if keep is false, and reports whether the table changed.
func (t *table[V]) set(key string, row V, keep bool) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	old, had := t.rows[key]
	if !keep {
		delete(t.rows, key)
		return had
	}
	if t.rows == nil {
		t.rows = map[string]V{}
	}
	t.rows[key] = row
	return !had || !reflect.DeepEqual(old, row)
}

func (t *table[V]) clone() map[string]V {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.rows)
}

// feed lists a collection into a table, calls listed, and then follows it until something fails.
type feed func(ctx context.Context, listed, changed func()) error

// newFeed makes a feed. summarise turns an object into a row, or returns false to leave it out.
// Informers are no use here: they back off for up to half a minute, and hide being out of step.
func newFeed[L runtime.Object, O metav1.Object, V any](
	name string, from collection[L], selector metav1.ListOptions, into *table[V], summarise func(O) (V, bool),
) feed {
	store := func(object runtime.Object, exists bool) bool {
		typed, ok := object.(O)
		if !ok {
			return false
		}
		row, keep := summarise(typed)
		return into.set(path.Join(typed.GetNamespace(), typed.GetName()), row, keep && exists)
	}
	return func(ctx context.Context, listed, changed func()) error {
		options := selector
		var err error
		if options.ResourceVersion, err = list(ctx, from, selector, store); err != nil {
			return fmt.Errorf("list %s: %w", name, err)
		}
		listed()
		options.AllowWatchBookmarks = true
		for {
			options.ResourceVersion, err = follow(ctx, from, options, func(event watch.Event) {
				if store(event.Object, event.Type != watch.Deleted) {
					changed()
				}
			})
			if err != nil {
				return fmt.Errorf("watch %s: %w", name, err)
			}
			if !sleep(ctx, retryInterval) {
				return ctx.Err()
			}
		}
	}
}

// list stores every object and returns the list's resource version.
func list[L runtime.Object](
	ctx context.Context, from collection[L], options metav1.ListOptions, store func(runtime.Object, bool) bool,
) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	objects, err := from.List(ctx, options)
	if err != nil {
		return "", err
	}
	listMeta, err := meta.ListAccessor(objects)
	if err != nil {
		return "", err
	}
	return listMeta.GetResourceVersion(), meta.EachListItem(objects, func(object runtime.Object) error {
		store(object, true)
		return nil
	})
}

// follow handles events until the server ends the watch, and returns the version to go on from.
func follow[L runtime.Object](
	ctx context.Context, from collection[L], options metav1.ListOptions, handle func(watch.Event),
) (string, error) {
	watcher, err := from.Watch(ctx, options)
	if err != nil {
		return "", err
	}
	defer watcher.Stop()
	version := options.ResourceVersion
	for {
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case event, open := <-watcher.ResultChan():
			if !open {
				return version, nil
			}
			if event.Type == watch.Error {
				return "", apierrors.FromObject(event.Object)
			}
			if object, ok := event.Object.(metav1.Object); ok {
				version = object.GetResourceVersion()
			}
			if event.Type != watch.Bookmark {
				handle(event)
			}
		}
	}
}
