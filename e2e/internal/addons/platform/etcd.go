package platform

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/addons/control"
	"github.com/furrow-dev/furrow/e2e/internal/addons/kube"
	"github.com/furrow-dev/furrow/e2e/internal/addons/pki"
	"github.com/furrow-dev/furrow/e2e/internal/addons/pod"
)

// Etcd needs its certificate and a data directory that it can write to. It stores nothing else.
func Etcd(ctx context.Context, _ pod.Container) error {
	if _, err := tls.LoadX509KeyPair("/etc/etcd/pki/server.pem", "/etc/etcd/pki/server-key.pem"); err != nil {
		return fmt.Errorf("load server certificate: %w", err)
	}
	if err := os.MkdirAll("/var/run/etcd/member", 0o700); err != nil {
		return fmt.Errorf("cannot access data directory: %w", err)
	}
	if err := pod.Healthy(ctx, ":2381"); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

// EtcdHook does the work of the etcd chart's hooks. Its arguments are a task and the StatefulSet's name.
func EtcdHook(ctx context.Context, c pod.Container) error {
	if len(c.Args) != 2 {
		return errors.New("usage: kubectl certificates|rollout|teardown NAME")
	}
	task, name := c.Args[0], c.Args[1]
	secrets := kube.Path("v1", c.API.Namespace, "secrets")
	switch task {
	case "certificates":
		return createCertificates(ctx, c.API, name)
	case "rollout":
		return awaitRollout(ctx, c.API, name)
	default:
		return errors.Join(c.API.Delete(ctx, secrets+"/"+name+"-certs"), c.API.Delete(ctx, secrets+"/"+name+"-root-client-certs"))
	}
}

func createCertificates(ctx context.Context, api *kube.Client, name string) error {
	authority, err := pki.New(name)
	if err != nil {
		return err
	}
	server, serverKey, serverErr := pki.Sign(pki.Request{CommonName: "etcd"}, authority)
	client, clientKey, clientErr := pki.Sign(pki.Request{CommonName: "root"}, authority)
	if err = errors.Join(serverErr, clientErr); err != nil {
		return err
	}
	for suffix, data := range map[string]map[string][]byte{
		"-certs":             {"ca.crt": authority.CertPEM, "ca.key": authority.KeyPEM, "server.pem": server, "server-key.pem": serverKey},
		"-root-client-certs": {"tls.crt": client, "tls.key": clientKey},
	} {
		secret := kube.Secret{Object: kube.NewObject("v1", "Secret", name+suffix), Data: data}
		err = errors.Join(err, kube.Ignore(http.StatusConflict, api.Create(ctx, kube.Path("v1", api.Namespace, "secrets"), secret)))
	}
	return err
}

func awaitRollout(ctx context.Context, api *kube.Client, name string) error {
	for deadline := time.Now().Add(5 * time.Minute); ; {
		var set struct {
			Spec   struct{ Replicas int }
			Status struct{ ReadyReplicas int }
		}
		if err := api.Get(ctx, kube.Path("apps/v1", api.Namespace, "statefulsets", name), &set); err != nil || set.Status.ReadyReplicas >= set.Spec.Replicas {
			return err
		}
		if time.Now().After(deadline) || !control.Sleep(ctx, time.Second/2) {
			return errors.New("timed out waiting for the condition")
		}
	}
}
