package resource

import (
	"bytes"
	"context"
	"encoding/json"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/furrow-dev/furrow/coordinator/internal/snapshot"
)

// WatchSpec calls changed with the resource's spec, unchecked, and its approvals, now and after
// each edit of either, until ctx ends.
func (c Cluster) WatchSpec(ctx context.Context, changed func(specJSON []byte, approvals snapshot.Approvals)) {
	selector := fields.OneTermEqualSelector("metadata.name", c.Name).String()
	var (
		lastSpec     []byte
		lastApproved snapshot.Approvals
	)
	seen := func(item any) {
		found, ok := item.(*unstructured.Unstructured)
		if !ok {
			return
		}
		var approved snapshot.Approvals // the schema allows only lists of strings
		approved.ApprovedRemovals, _, _ = unstructured.NestedStringSlice(found.Object, "approvedRemovals")
		approved.ApprovedReplacements, _, _ = unstructured.NestedStringSlice(found.Object, "approvedReplacements")
		if data, err := json.Marshal(found.Object["spec"]); err == nil && (!bytes.Equal(data, lastSpec) || !reflect.DeepEqual(approved, lastApproved)) {
			lastSpec, lastApproved = data, approved
			changed(data, approved)
		}
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType: &unstructured.Unstructured{},
		Handler:    cache.ResourceEventHandlerFuncs{AddFunc: seen, UpdateFunc: func(_, item any) { seen(item) }},
		ListerWatcher: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				options.FieldSelector = selector
				return c.api().List(ctx, options)
			},
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				options.FieldSelector = selector
				return c.api().Watch(ctx, options)
			},
		},
	})
	informer.RunWithContext(ctx)
}
