// Package resource is the FurrowCluster custom resource and its Secret: the store, the desired spec
// and the status of a cluster that manages itself.
package resource

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/furrow-dev/furrow/coordinator/internal/kube"
	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
	"github.com/furrow-dev/furrow/coordinator/internal/store"
)

const (
	group      = "furrow.dev"
	version    = "v1"
	kind       = "FurrowCluster"
	secretName = "furrow-secrets"
	secretKey  = "secrets.json"
)

// Cluster is one FurrowCluster. It implements store.Store.
type Cluster struct {
	Kube *kube.Client
	Name string
}

type object struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta `json:"metadata"`
	Spec            spec.Spec         `json:"spec"`
	Record          record.Record     `json:"record"`
}

type patchOperation[T any] struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value T      `json:"value"`
}

func (c Cluster) api() dynamic.ResourceInterface {
	resource := schema.GroupVersionResource{Group: group, Version: version, Resource: "furrowclusters"}
	return c.Kube.Dynamic.Resource(resource).Namespace(steps.Namespace)
}

// Find returns the cluster's FurrowCluster, or store.ErrNotFound.
func Find(ctx context.Context, client *kube.Client) (Cluster, error) {
	c := Cluster{Kube: client}
	list, err := c.api().List(ctx, metav1.ListOptions{})
	if err == nil && len(list.Items) == 0 {
		err = store.ErrNotFound
	}
	if err != nil {
		return c, c.wrap("list", err)
	}
	c.Name = list.Items[0].GetName()
	return c, nil
}

// Load implements store.Store.
func (c Cluster) Load(ctx context.Context) (r record.Record, secrets record.Secrets, err error) {
	found, err := c.api().Get(ctx, c.Name, metav1.GetOptions{})
	if err != nil {
		return r, secrets, c.wrap("read", err)
	}
	data, err := json.Marshal(found.Object["record"])
	if err != nil {
		return r, secrets, c.wrap("read", err)
	}
	if r, err = record.Decode(data); err != nil {
		return r, secrets, c.wrap("read", err)
	}
	secret, err := c.Kube.Typed.CoreV1().Secrets(steps.Namespace).Get(ctx, secretName, metav1.GetOptions{})
	if err == nil {
		err = json.Unmarshal(secret.Data[secretKey], &secrets)
	}
	if err != nil {
		return r, secrets, fmt.Errorf("read Secret %s/%s: %w", steps.Namespace, secretName, err)
	}
	secrets, err = secrets.WithFiles(ctx, r.Spec, c)
	return r, secrets, err
}

// Put implements store.Store. The resource's spec becomes the record's.
func (c Cluster) Put(ctx context.Context, r record.Record, secrets record.Secrets) error {
	if err := c.putSecrets(ctx, secrets); err != nil {
		return err
	}
	return c.Restore(ctx, r)
}

// ReplaceSecrets stores new secrets, and restarts the coordinators, which read them only as they start to lead.
func (c Cluster) ReplaceSecrets(ctx context.Context, secrets record.Secrets) error {
	if err := c.putSecrets(ctx, secrets); err != nil {
		return err
	}
	restart := fmt.Appendf(nil, `{"spec": {"template": {"metadata": {"annotations": {"furrow.dev/restartedAt": %q}}}}}`, time.Now().Format(time.RFC3339Nano))
	_, err := c.Kube.Typed.AppsV1().DaemonSets(steps.Namespace).
		Patch(ctx, path.Base(steps.CoordinatorWorkload), types.MergePatchType, restart, metav1.PatchOptions{})
	return err
}

func (c Cluster) putSecrets(ctx context.Context, secrets record.Secrets) error {
	if err := c.PutFiles(ctx, secrets.Files); err != nil {
		return err
	}
	secrets.Files = nil
	data, err := json.Marshal(secrets)
	if err != nil {
		return err
	}
	return c.Kube.Apply(ctx, &corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{Namespace: steps.Namespace, Name: secretName},
		Data:       map[string][]byte{secretKey: data},
	})
}

// Restore writes the resource alone. The Secret, which may hold newer credentials, is left as it is.
func (c Cluster) Restore(ctx context.Context, r record.Record) error {
	manifest, err := json.Marshal(object{
		TypeMeta: metav1.TypeMeta{APIVersion: group + "/" + version, Kind: kind},
		Metadata: metav1.ObjectMeta{Namespace: steps.Namespace, Name: c.Name},
		Spec:     r.Spec, Record: r,
	})
	if err != nil {
		return err
	}
	return c.Kube.ApplyYAML(ctx, manifest)
}

// Save implements store.Store.
func (c Cluster) Save(ctx context.Context, r record.Record) error {
	err := c.patch(ctx, []any{
		patchOperation[int64]{"test", "/record/revision", r.Revision - 1},
		patchOperation[record.Record]{"replace", "/record", r},
	})
	if apierrors.IsInvalid(err) {
		err = store.ErrStale
	}
	return c.wrap("write", err)
}

// Propose asks the in-cluster coordinator for a new spec, and approves the removal of these VM UIDs only.
func (c Cluster) Propose(ctx context.Context, next spec.Spec, approvedRemovals []string) error {
	return c.wrap("write", c.patch(ctx, []any{
		patchOperation[spec.Spec]{"replace", "/spec", next},
		patchOperation[[]string]{"add", "/approvedRemovals", append([]string{}, approvedRemovals...)},
	}))
}

// Replace asks for a new machine in the place of the VM with that UID.
func (c Cluster) Replace(ctx context.Context, vmUID string) error {
	return c.wrap("write", c.patch(ctx, []any{patchOperation[[]string]{"add", "/approvedReplacements", []string{vmUID}}}))
}

func (c Cluster) patch(ctx context.Context, operations []any, subresources ...string) error {
	data, err := json.Marshal(operations)
	if err != nil {
		return err
	}
	_, err = c.api().Patch(ctx, c.Name, types.JSONPatchType, data, metav1.PatchOptions{}, subresources...)
	return err
}

func (c Cluster) wrap(operation string, err error) error {
	if err == nil {
		return nil
	}
	if apierrors.IsNotFound(err) {
		err = store.ErrNotFound
	}
	return fmt.Errorf("%s %s %s/%s: %w", operation, kind, steps.Namespace, c.Name, err)
}
