// Package certmanager stands in for cert-manager's four programs. Only self-signed and CA issuers work.
package certmanager

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/addons/admission"
	"github.com/furrow-dev/furrow/e2e/internal/addons/control"
	"github.com/furrow-dev/furrow/e2e/internal/addons/kube"
	"github.com/furrow-dev/furrow/e2e/internal/addons/pod"
)

const apiVersion = "cert-manager.io/v1"

// resource is an Issuer, a ClusterIssuer or a Certificate.
type resource struct {
	kube.Object
	Spec map[string]json.RawMessage `json:"spec"`
}

// Webhook validates issuers and certificates. It is Ready whether or not its CA has been injected.
func Webhook(ctx context.Context, c pod.Container) error {
	flags := flag.NewFlagSet("webhook", flag.ContinueOnError)
	port := flags.String("secure-port", "10250", "")
	secret := flags.String("dynamic-serving-ca-secret-name", "", "")
	name := flags.String("dynamic-serving-dns-names", "", "")
	if err := flags.Parse(c.Args); err != nil {
		return err
	}
	authority, err := admission.Authority(ctx, c.API, *secret)
	if err != nil {
		return err
	}
	webhook := admission.Webhook{Addon: "cert-manager", Address: ":" + *port, DNSName: *name, Authority: authority, Lab: c.Lab, Validate: validate}
	return webhook.Run(ctx, func() error { return pod.Healthy(ctx, ":6080") })
}

func validate(_ context.Context, request admission.Request) error {
	var object resource
	if err := json.Unmarshal(request.Object, &object); err != nil {
		return fmt.Errorf("decode %s: %w", request.Kind.Kind, err)
	}
	count := func(keys ...string) (n int) {
		for _, key := range keys {
			if object.Spec[key] != nil {
				n++
			}
		}
		return n
	}
	if request.Kind.Kind == "Certificate" {
		if count("commonName", "literalSubject", "dnsNames", "uris", "ipAddresses", "emailAddresses", "otherNames") == 0 {
			return errors.New("spec: Invalid value: a certificate needs a common name or an alternative name")
		}
		return nil
	}
	switch count("acme", "ca", "selfSigned", "vault", "venafi") {
	case 0:
		return errors.New("spec: Required value: at least one issuer must be configured")
	case 1:
		return nil
	default:
		return errors.New("spec: Forbidden: may not specify more than one issuer type")
	}
}

// CheckAPI is the chart's post-install hook: it ends once a dry run gets through the webhook.
func CheckAPI(ctx context.Context, c pod.Container) error {
	flags := flag.NewFlagSet("startupapicheck", flag.ContinueOnError)
	wait := flags.Duration("wait", time.Minute, "")
	if err := flags.Parse(c.Args); err != nil {
		return err
	}
	probe := resource{Object: kube.NewObject(apiVersion, "Issuer", "cmapichecker"), Spec: map[string]json.RawMessage{"selfSigned": []byte("{}")}}
	for deadline := time.Now().Add(*wait); ; {
		err := c.API.Create(ctx, kube.Path(apiVersion, c.API.Namespace, "issuers")+"?dryRun=All", probe)
		if err == nil {
			slog.Info("The cert-manager API is ready")
			return nil
		}
		slog.Info("Not ready", "err", err)
		if time.Now().After(deadline) || !control.Sleep(ctx, time.Second) {
			return err
		}
	}
}
