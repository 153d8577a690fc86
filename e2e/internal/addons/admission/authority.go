package admission

import (
	"bytes"
	"context"
	"fmt"
	"net/http"

	"github.com/furrow-dev/furrow/e2e/internal/addons/kube"
	"github.com/furrow-dev/furrow/e2e/internal/addons/pki"
)

// The collections of Configuration.
const (
	ConfigurationsPath = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
	MutatingPath       = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"
)

// Authority returns the authority kept in a Secret of the pod's namespace. The first caller makes it.
func Authority(ctx context.Context, api *kube.Client, name string) (*pki.Authority, error) {
	path := kube.Path("v1", api.Namespace, "secrets", name)
	secret := kube.Secret{Object: kube.NewObject("v1", "Secret", name)}
	if err := kube.Ignore(http.StatusNotFound, api.Get(ctx, path, &secret)); err != nil {
		return nil, fmt.Errorf("read secret %s: %w", name, err)
	}
	if key := secret.Data["tls.key"]; key != nil {
		return pki.Load(secret.Data["ca.crt"], key)
	}
	authority, err := pki.New(name)
	if err != nil {
		return nil, err
	}
	secret.Data = map[string][]byte{"ca.crt": authority.CertPEM, "tls.key": authority.KeyPEM}
	if secret.UID == "" {
		err = api.Create(ctx, kube.Path("v1", api.Namespace, "secrets"), secret)
	} else {
		err = api.Update(ctx, path, secret)
	}
	if kube.Is(err, http.StatusConflict) {
		return Authority(ctx, api, name) // another replica was first
	}
	if err != nil {
		return nil, fmt.Errorf("write secret %s: %w", name, err)
	}
	return authority, nil
}

// Configuration is a validating or a mutating webhook configuration.
type Configuration struct {
	kube.Object
	Webhooks []struct {
		Name         string `json:"name"`
		ClientConfig struct {
			CABundle []byte `json:"caBundle"`
		} `json:"clientConfig"`
	} `json:"webhooks"`
}

// Inject makes ca the bundle of each of the configuration's webhooks.
func (c Configuration) Inject(ctx context.Context, api *kube.Client, collection string, ca []byte) error {
	var stale []kube.Fields
	for _, webhook := range c.Webhooks {
		if !bytes.Equal(webhook.ClientConfig.CABundle, ca) {
			stale = append(stale, kube.Fields{"name": webhook.Name, "clientConfig": kube.Fields{"caBundle": ca}})
		}
	}
	if stale == nil {
		return nil
	}
	if err := api.MergeLists(ctx, collection+"/"+c.Name, kube.Fields{"webhooks": stale}); err != nil {
		return fmt.Errorf("inject CA into %s: %w", c.Name, err)
	}
	return nil
}
