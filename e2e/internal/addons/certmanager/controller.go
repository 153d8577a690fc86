package certmanager

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/furrow-dev/furrow/e2e/internal/addons/kube"
	"github.com/furrow-dev/furrow/e2e/internal/addons/pki"
	"github.com/furrow-dev/furrow/e2e/internal/addons/pod"
)

type status struct {
	Conditions kube.Conditions `json:"conditions"`
}

type issuer struct {
	kube.Object
	Spec struct {
		SelfSigned *struct{}
		CA         *struct{ SecretName string }
	}
	Status status
}

type certificate struct {
	kube.Object
	Spec struct {
		pki.Request
		SecretName string
		IssuerRef  struct{ Kind, Name string }
	}
	Status status
}

func (c certificate) secretKey() string { return c.Namespace + "/" + c.Spec.SecretName }

type controller struct {
	pod.Container
	// issuers is keyed by plural.
	issuers      map[string]*kube.Cache[issuer]
	certificates *kube.Cache[certificate]
	secrets      *kube.Cache[kube.Secret]
}

// Controller issues each Certificate into its Secret, once its issuer is Ready. It renews nothing.
func Controller(ctx context.Context, c pod.Container) error {
	if err := pod.Healthy(ctx, ":9403"); err != nil {
		return err
	}
	loop := c.API.NewLoop()
	k := controller{Container: c, issuers: map[string]*kube.Cache[issuer]{}}
	for _, plural := range []string{"issuers", "clusterissuers"} {
		k.issuers[plural] = kube.Watch[issuer](ctx, loop, kube.Path(apiVersion, "", plural))
	}
	k.certificates = kube.Watch[certificate](ctx, loop, kube.Path(apiVersion, "", "certificates"))
	k.secrets = kube.Watch[kube.Secret](ctx, loop, kube.SecretsPath)
	loop.Run(ctx, k.pass)
	return nil
}

func (k controller) pass(ctx context.Context) (err error) {
	for plural, cache := range k.issuers {
		for _, i := range cache.Items() {
			_, ready := k.authority(i)
			err = errors.Join(err, k.report(ctx, plural, i.Meta, i.Status, ready))
		}
	}
	for _, c := range k.certificates.Items() {
		ready, issueErr := k.issue(ctx, c)
		err = errors.Join(err, issueErr, k.report(ctx, "certificates", c.Meta, c.Status, ready))
	}
	return err
}

func (k controller) report(ctx context.Context, plural string, object kube.Meta, old status, ready kube.Condition) error {
	if slices.Contains(old.Conditions, ready) {
		return nil
	}
	path := kube.Path(apiVersion, object.Namespace, plural, object.Name, "status")
	return kube.Ignore(http.StatusNotFound, k.API.Merge(ctx, path, kube.Fields{"status": status{kube.Conditions{ready}}}))
}

func readiness(status, reason, message string) kube.Condition {
	return kube.Condition{Type: "Ready", Status: status, Reason: reason, Message: message}
}

// authority returns what an issuer signs with, which is nil for a self-signed one.
func (k controller) authority(i issuer) (*pki.Authority, kube.Condition) {
	switch {
	case i.Spec.SelfSigned != nil:
		return nil, readiness("True", "IsReady", "")
	case i.Spec.CA == nil:
		return nil, readiness("False", "ErrInitIssuer", "the issuer's server cannot be reached")
	}
	secret, found := k.secrets.Get(cmp.Or(i.Namespace, k.API.Namespace) + "/" + i.Spec.CA.SecretName)
	authority, err := pki.Load(secret.Data["tls.crt"], secret.Data["tls.key"])
	if !found {
		err = fmt.Errorf("secrets %q not found", i.Spec.CA.SecretName)
	}
	if err != nil {
		return nil, readiness("False", "ErrGetKeyPair", "Error getting keypair for CA issuer: "+err.Error())
	}
	return authority, readiness("True", "KeyPairVerified", "Signing CA verified")
}

func (k controller) issue(ctx context.Context, c certificate) (kube.Condition, error) {
	secret, exists := k.secrets.Get(c.secretKey())
	if pair, err := tls.X509KeyPair(secret.Data["tls.crt"], secret.Data["tls.key"]); err == nil && slices.Equal(pair.Leaf.DNSNames, c.Spec.DNSNames) {
		return readiness("True", "Ready", "Certificate is up to date and has not expired"), nil
	}
	pending := readiness("False", "DoesNotExist", "Issuing certificate as Secret does not exist")
	i, found := k.issuers["issuers"].Get(c.Namespace + "/" + c.Spec.IssuerRef.Name)
	if c.Spec.IssuerRef.Kind == "ClusterIssuer" {
		i, found = k.issuers["clusterissuers"].Get(c.Spec.IssuerRef.Name)
	}
	authority, ready := k.authority(i)
	if !found || ready.Status != "True" {
		return pending, nil
	}
	cert, key, err := pki.Sign(c.Spec.Request, authority)
	if err != nil {
		return pending, fmt.Errorf("issue %s: %w", c.Key(), err)
	}
	data := map[string][]byte{"tls.crt": cert, "tls.key": key, "ca.crt": cert}
	if authority != nil {
		data["ca.crt"] = authority.CertPEM
	}
	// A stale cache brings a conflict, and not a second key.
	if exists {
		patch := kube.Fields{"metadata": kube.Meta{ResourceVersion: secret.ResourceVersion}, "data": data}
		err = k.API.Merge(ctx, kube.Path("v1", c.Namespace, "secrets", c.Spec.SecretName), patch)
	} else {
		secret = kube.Secret{Object: kube.NewObject("v1", "Secret", c.Spec.SecretName), Type: "kubernetes.io/tls", Data: data}
		err = k.API.Create(ctx, kube.Path("v1", c.Namespace, "secrets"), secret)
	}
	if err == nil {
		k.Lab.Condition("certificate-issued", c.Key(), c.Spec.SecretName)
	}
	return pending, kube.Ignore(http.StatusConflict, err)
}
