package talos

import (
	"fmt"
	"regexp"
	"strings"

	"google.golang.org/grpc/status"
)

// permanentError is a failure that the same call would meet again.
type permanentError struct{ error }

// Permanent tells callers not to retry.
func (permanentError) Permanent() bool { return true }

func (e permanentError) Unwrap() error { return e.error }

func permanent(format string, args ...any) error { return permanentError{fmt.Errorf(format, args...)} }

// secretShape matches what secrets look like in a machine config: PEM blocks, long runs of base64, and
// join tokens.
var secretShape = regexp.MustCompile(`(?s)-----BEGIN .*?(-----END [A-Z0-9 ]+-----|$)|[A-Za-z0-9+/=_-]{40,}|\b[a-z0-9]{6}\.[a-z0-9]{16}\b`)

// redact makes a message that may quote a machine config fit to show, on one line.
func redact(message string) string {
	// What follows this sentence of Talos's is a diff of the config.
	const beforeDiff = "can't be applied in immediate mode"
	if head, _, found := strings.Cut(message, beforeDiff); found {
		message = head + beforeDiff
	}
	return strings.Join(strings.Fields(secretShape.ReplaceAllString(message, "[redacted]")), " ")
}

// message is what a node said in failing a call, redacted.
func message(err error) string { return redact(status.Convert(err).Message()) }
