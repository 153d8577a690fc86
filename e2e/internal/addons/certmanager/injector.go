package certmanager

import (
	"bytes"
	"context"
	"errors"

	"github.com/furrow-dev/furrow/e2e/internal/addons/admission"
	"github.com/furrow-dev/furrow/e2e/internal/addons/kube"
	"github.com/furrow-dev/furrow/e2e/internal/addons/pod"
)

const definitionsPath = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"

type definition struct {
	kube.Object
	Spec struct {
		Conversion struct {
			Webhook *struct {
				ClientConfig struct{ CABundle []byte }
			}
		}
	}
}

// Injector copies a CA into each webhook configuration and CRD whose annotation names its Certificate or Secret.
func Injector(ctx context.Context, c pod.Container) error {
	loop := c.API.NewLoop()
	configurations := map[string]*kube.Cache[admission.Configuration]{}
	for _, path := range []string{admission.ConfigurationsPath, admission.MutatingPath} {
		configurations[path] = kube.Watch[admission.Configuration](ctx, loop, path)
	}
	definitions := kube.Watch[definition](ctx, loop, definitionsPath)
	certificates := kube.Watch[certificate](ctx, loop, kube.Path(apiVersion, "", "certificates"))
	secrets := kube.Watch[kube.Secret](ctx, loop, kube.SecretsPath)
	bundle := func(target kube.Meta) []byte {
		key := target.Annotations["cert-manager.io/inject-ca-from-secret"]
		if source, ok := certificates.Get(target.Annotations["cert-manager.io/inject-ca-from"]); ok {
			key = source.secretKey()
		}
		secret, _ := secrets.Get(key)
		return secret.Data["ca.crt"]
	}
	loop.Run(ctx, func(ctx context.Context) (err error) {
		for path, cache := range configurations {
			for _, configuration := range cache.Items() {
				if ca := bundle(configuration.Meta); ca != nil {
					err = errors.Join(err, configuration.Inject(ctx, c.API, path, ca))
				}
			}
		}
		for _, d := range definitions.Items() {
			if ca, webhook := bundle(d.Meta), d.Spec.Conversion.Webhook; ca != nil && webhook != nil && !bytes.Equal(webhook.ClientConfig.CABundle, ca) {
				conversion := kube.Fields{"webhook": kube.Fields{"clientConfig": kube.Fields{"caBundle": ca}}}
				err = errors.Join(err, c.API.Merge(ctx, definitionsPath+"/"+d.Name, kube.Fields{"spec": kube.Fields{"conversion": conversion}}))
			}
		}
		return err
	})
	return nil
}
