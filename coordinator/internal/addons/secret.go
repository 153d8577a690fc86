package addons

import (
	"context"
	"crypto/rand"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/furrow-dev/furrow/coordinator/internal/kube"
)

// randomSecret is a Secret that a chart reads and does not make. Its value is in no release and no export.
type randomSecret struct {
	Name string `json:"name"`
	Key  string `json:"key"`
}

// ensure makes the Secret, with 256 random bits. One that exists is kept, whoever made it.
func (r randomSecret) ensure(ctx context.Context, client *kube.Client, namespace string) error {
	if r.Name == "" {
		return nil
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: r.Name}, Data: map[string][]byte{r.Key: []byte(rand.Text() + rand.Text())}}
	_, err := client.Typed.CoreV1().Secrets(namespace).Create(ctx, secret, metav1.CreateOptions{FieldManager: kube.FieldManager})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("create Secret %s/%s: %w", namespace, r.Name, err)
	}
	return nil
}
