// Package admission serves a validating webhook, and the faults that a webhook can have.
package admission

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/furrow-dev/furrow/e2e/internal/addons/control"
	"github.com/furrow-dev/furrow/e2e/internal/addons/kube"
	"github.com/furrow-dev/furrow/e2e/internal/addons/pki"
	"github.com/furrow-dev/furrow/e2e/internal/addons/pod"
	"github.com/furrow-dev/furrow/e2e/internal/faults"
)

// Request is the object under review.
type Request struct {
	UID       string                `json:"uid"`
	Kind      struct{ Kind string } `json:"kind"`
	Namespace string                `json:"namespace"`
	Name      string                `json:"name"`
	DryRun    bool                  `json:"dryRun"`
	Object    json.RawMessage       `json:"object"`
}

// Webhook is one addon's webhook.
type Webhook struct {
	Addon     string
	Address   string
	DNSName   string
	Authority *pki.Authority
	// Mounted is served in place of a certificate from Authority.
	Mounted *tls.Certificate
	Lab     *control.Lab
	// Validate returns the reason to deny a request, if there is one.
	Validate func(context.Context, Request) error
}

// Run serves until ctx ends. It calls ready once, when it has first done what the faults allow.
func (w Webhook) Run(ctx context.Context, ready func() error) error {
	good, goodErr := w.certificate()
	bad, badErr := pki.Untrusted(w.DNSName)
	if err := errors.Join(goodErr, badErr); err != nil {
		return err
	}
	for {
		// A new listener for each condition also ends the connections that the API server keeps.
		now, stop := w.condition(w.Lab.Faults()), func() {}
		if !now.refuses {
			certificate := good
			if now.badCertificate {
				certificate = bad
			}
			listener, err := tls.Listen("tcp", w.Address, &tls.Config{Certificates: []tls.Certificate{*certificate}, MinVersion: tls.VersionTLS12})
			if err != nil {
				return fmt.Errorf("start webhook: %w", err)
			}
			stop = pod.ServeOn(ctx, listener, w)
		}
		if err := ready(); err != nil {
			return err
		}
		ready = func() error { return nil }
		w.Lab.Condition("webhook-state", w.Addon, fmt.Sprintf("%+v", now))
		if !w.Lab.Until(ctx, func(set faults.Set) bool { return w.condition(set) != now }) {
			return nil
		}
		stop()
	}
}

func (w Webhook) certificate() (*tls.Certificate, error) {
	if w.Mounted != nil {
		return w.Mounted, nil
	}
	return w.Authority.Issue(w.DNSName)
}

type condition struct{ refuses, badCertificate bool }

func (w Webhook) condition(set faults.Set) condition {
	return condition{set.Has(faults.WebhookRefuses, w.Addon), set.Has(faults.WebhookBadCertificate, w.Addon)}
}

type response struct {
	UID     string            `json:"uid"`
	Allowed bool              `json:"allowed"`
	Status  *kube.StatusError `json:"status,omitempty"`
}

func (w Webhook) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	var review struct{ Request Request }
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(out, err.Error(), http.StatusBadRequest)
		return
	}
	request := review.Request
	w.Lab.Request("admission-review", w.Addon, fmt.Sprintf("%s %s/%s dryRun=%t", request.Kind.Kind, request.Namespace, request.Name, request.DryRun))
	if !w.Lab.Until(r.Context(), func(set faults.Set) bool { return !set.Has(faults.WebhookHangs, w.Addon) }) {
		return
	}
	answer := response{UID: request.UID, Allowed: true}
	if err := w.Validate(r.Context(), request); err != nil {
		answer.Allowed, answer.Status = false, &kube.StatusError{Code: http.StatusForbidden, Message: err.Error()}
	}
	out.Header().Set("Content-Type", "application/json")
	// If the write fails, the API server reports it.
	_ = json.NewEncoder(out).Encode(kube.Fields{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": answer})
}
