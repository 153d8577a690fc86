package addons

import (
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// The values of Error.Reason.
const (
	// ReasonUnavailable: the repository, the chart or its version cannot be had.
	ReasonUnavailable = "unavailable"
	// ReasonInvalidValues: the chart does not render, or the API finds one of our objects invalid.
	ReasonInvalidValues = "invalid-values"
	// ReasonLocked: somebody else's operation on the release is pending.
	ReasonLocked = "locked"
	// ReasonUnsupportedJump: the release cannot go from its version to the one that is asked for.
	ReasonUnsupportedJump = "unsupported-jump"
	// ReasonFluxOwns: Flux has the release, which is not as the cluster file says.
	ReasonFluxOwns = "flux-owns"
	// ReasonNotReady: nothing has failed yet. The message follows "waiting for".
	ReasonNotReady = "not-ready"
	// ReasonFluxFailed: Flux reports that it cannot install itself or sync.
	ReasonFluxFailed = "flux-failed"

	ReasonWebhookNoEndpoints = "webhook-no-endpoints"
	ReasonWebhookX509        = "webhook-x509"
	ReasonWebhookTimeout     = "webhook-timeout"
	// ReasonWebhookRefused: the webhook refuses the connection, or the object.
	ReasonWebhookRefused = "webhook-refused"
)

// Error is a failure of a known kind. The Installer returns it unwrapped.
type Error struct {
	reason    string
	permanent bool
	err       error
}

func (e *Error) Error() string { return e.err.Error() }
func (e *Error) Unwrap() error { return e.err }

// Reason is one of the Reason constants.
func (e *Error) Reason() string { return e.reason }

// Permanent reports whether trying again cannot help.
func (e *Error) Permanent() bool { return e.permanent }

func transient(reason, format string, args ...any) error {
	return &Error{reason: reason, err: fmt.Errorf(format, args...)}
}

func permanent(reason, format string, args ...any) error {
	return &Error{reason: reason, permanent: true, err: fmt.Errorf(format, args...)}
}

// classify gives a reason to a failed write, if it has a known one. The API server tells why a webhook
// failed only in its message.
func classify(err error) error {
	if err == nil {
		return nil
	}
	message := strings.ToLower(err.Error())
	_, cause, called := strings.Cut(message, "failed calling webhook")
	has := func(text string) bool { return strings.Contains(cause, text) }
	switch {
	case has("no endpoints available"), has("service") && has("not found"):
		return &Error{reason: ReasonWebhookNoEndpoints, err: err}
	case has("x509"), has("tls: "):
		return &Error{reason: ReasonWebhookX509, err: err}
	// Not "timeout" alone, which every webhook's URL has as a parameter.
	case has("deadline exceeded"), has("i/o timeout"), has("timeout exceeded"), has("handshake timeout"), has("timed out"):
		return &Error{reason: ReasonWebhookTimeout, err: err}
	case called, strings.Contains(message, "admission webhook") && strings.Contains(message, "denied the request"):
		return &Error{reason: ReasonWebhookRefused, err: err}
	// Server-side apply reports an unknown field as an internal error.
	case apierrors.IsInvalid(err), strings.Contains(message, "failed to create typed patch object"):
		return &Error{reason: ReasonInvalidValues, permanent: true, err: err}
	}
	return err
}
