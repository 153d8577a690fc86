package harvester

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// FailureOf returns the failure behind an error of this package. It returns nil when Harvester's API
// worked and the error is its answer, such as a webhook's denial.
func FailureOf(err error) *Failure {
	request, ok := errors.AsType[*requestError](err)
	if !ok || isAnswer(request.err) {
		return nil
	}
	failure := request.failure
	return &failure
}

// requestError is a failed request, with its diagnosis.
type requestError struct {
	failure Failure
	err     error
}

func (e *requestError) Error() string {
	return fmt.Sprintf("%s %s: %s", e.failure.Verb, e.failure.Resource, e.failure.Message)
}

func (e *requestError) Unwrap() error { return e.err }

// permanentError is an error that retrying cannot help.
type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// Permanent tells a caller not to retry.
func (permanentError) Permanent() bool { return true }

func permanentf(format string, args ...any) error {
	return permanentError{fmt.Errorf(format, args...)}
}

func isPermanent(err error) bool {
	_, ok := errors.AsType[permanentError](err)
	return ok
}

func (c *Client) explain(verb string, kind kind, err error) error {
	failure := Failure{
		Kind: failureKind(err), Server: c.server.Redacted(), Verb: verb, Resource: kind.String(),
		Message: err.Error(), Since: time.Now(),
	}
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		failure.Message = wrapper.Err.Error()
	}
	switch failure.Kind {
	case FailureRefused, FailureBlocked, FailureDNS:
		// An internal address is no fault in itself: it may be a tunnel.
		if isInternal(c.server.Hostname()) && !c.answered.Load() {
			failure.Kind = FailureInternalAddress
		}
	case FailureTokenRejected:
		// An open watch outlives its token, so the watches learn of this only by starting again.
		c.announceRejection()
	}
	explained := &requestError{failure: failure, err: err}
	if isRefusal(err) || apierrors.IsForbidden(err) {
		return permanentError{explained}
	}
	return explained
}

// isRefusal reports whether Harvester judged the object itself. Its webhooks send most denials as HTTP 500.
func isRefusal(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return false
	}
	message := status.ErrStatus.Message
	if apierrors.IsForbidden(err) {
		return slices.ContainsFunc([]string{"denied", "exceeded quota", "being terminated"},
			func(fragment string) bool { return strings.Contains(message, fragment) })
	}
	return strings.Contains(message, "denied the request") || apierrors.IsInvalid(err) ||
		apierrors.IsBadRequest(err) || isNamespaceMissing(err)
}

func isNamespaceMissing(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && apierrors.IsNotFound(err) && status.ErrStatus.Details != nil &&
		status.ErrStatus.Details.Kind == "namespaces"
}

func isAnswer(err error) bool {
	return isRefusal(err) || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
}

// isAbsent reports whether the API server itself said that an object does not exist. A proxy's bare 404
// proves nothing.
func isAbsent(err error) bool {
	return apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err)
}

func failureKind(err error) FailureKind {
	switch {
	case apierrors.IsUnauthorized(err):
		return FailureTokenRejected
	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), `"system:anonymous"`),
		apierrors.IsForbidden(err) && strings.Contains(err.Error(), `"system:unauthenticated"`):
		return FailureTokenRejected
	case apierrors.IsForbidden(err):
		return FailureRightMissing
	case apierrors.IsNotFound(err), errors.Is(err, errNotKubernetes):
		return FailureNotHarvester
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return FailureUnknownCA
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return FailureCertificate
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return FailureDNS
	}
	if errors.Is(err, syscall.ECONNREFUSED) {
		return FailureRefused
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return FailureBlocked
	}
	return FailureUnavailable
}

// isInternal reports whether a host is one that means Harvester only on its own hosts or in its pods.
func isInternal(host string) bool {
	if address, err := netip.ParseAddr(host); err == nil {
		// The API's Service address by the defaults of Harvester, RKE2 and kubeadm.
		services := []string{"10.53.0.1", "10.43.0.1", "10.96.0.1"}
		return address.IsLoopback() || address.IsUnspecified() || slices.Contains(services, host)
	}
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	return slices.Contains([]string{"localhost", "kubernetes", "kubernetes.default", "rancher.cattle-system"}, host) ||
		strings.HasSuffix(host, ".svc") || strings.HasSuffix(host, ".cluster.local")
}
