package resource

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/steps"
)

// Each local file has a Secret of its own, named after its digest, since a Secret holds only 1 MiB.
const (
	filePrefix = "furrow-file-"
	fileLabel  = "furrow.dev/local-file"
	fileKey    = "content.gz"
)

// PutFiles stores local files. It comes before the spec that names them.
func (c Cluster) PutFiles(ctx context.Context, files spec.Contents) error {
	for digest, content := range files {
		var packed bytes.Buffer
		zipper := gzip.NewWriter(&packed)
		_, err := zipper.Write(content)
		if err = errors.Join(err, zipper.Close()); err != nil {
			return err
		}
		_, err = c.Kube.Typed.CoreV1().Secrets(steps.Namespace).Create(ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: filePrefix + digest, Labels: map[string]string{fileLabel: "true"}},
			Immutable:  new(true), Data: map[string][]byte{fileKey: packed.Bytes()},
		}, metav1.CreateOptions{})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("store a local file: %w", err)
		}
	}
	return nil
}

// Read implements spec.Files.
func (c Cluster) Read(ctx context.Context, file spec.LocalFile) ([]byte, error) {
	secret, err := c.Kube.Typed.CoreV1().Secrets(steps.Namespace).Get(ctx, filePrefix+file.SHA256, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return spec.Contents{}.Read(ctx, file)
	} else if err != nil {
		return nil, fmt.Errorf("read the cluster's copy of %s: %w", file.Path, err)
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(secret.Data[fileKey]))
	if err != nil {
		return nil, fmt.Errorf("unpack Secret %s: %w", secret.Name, err)
	}
	return io.ReadAll(unzipped)
}

// PruneFiles deletes the copies of local files other than those to keep, which may be old credentials.
func (c Cluster) PruneFiles(ctx context.Context, keep spec.Contents) error {
	secrets := c.Kube.Typed.CoreV1().Secrets(steps.Namespace)
	stored, err := secrets.List(ctx, metav1.ListOptions{LabelSelector: fileLabel})
	if err != nil {
		return fmt.Errorf("list the cluster's local files: %w", err)
	}
	for _, secret := range stored.Items {
		if _, kept := keep[strings.TrimPrefix(secret.Name, filePrefix)]; kept {
			continue
		}
		if err := secrets.Delete(ctx, secret.Name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("delete Secret %s: %w", secret.Name, err)
		}
	}
	return nil
}
