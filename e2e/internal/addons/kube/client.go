// Package kube is the little of a Kubernetes client that the addon stand-ins need. A lab runs some thirty
// of them on a small machine, and client-go's types would multiply the size and start-up cost of each.
package kube

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/furrow-dev/furrow/e2e/internal/addons/control"
)

const (
	accountDir     = "/var/run/secrets/kubernetes.io/serviceaccount/"
	requestTimeout = 30 * time.Second
)

// Client talks to one API server with the pod's service account.
type Client struct {
	// Host is the API server's URL.
	Host string
	// Namespace is the pod's own.
	Namespace string
	http      *http.Client
}

// InCluster finds the API server as client-go does, through KUBERNETES_SERVICE_HOST and _PORT.
func InCluster() (*Client, error) {
	ca, caErr := os.ReadFile(accountDir + "ca.crt")
	namespace, namespaceErr := os.ReadFile(accountDir + "namespace")
	if err := errors.Join(caErr, namespaceErr); err != nil {
		return nil, fmt.Errorf("load in-cluster configuration: %w", err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	return &Client{
		Host:      "https://" + net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")),
		Namespace: string(namespace),
		http: &http.Client{Transport: &http.Transport{
			DialContext:       (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
			TLSClientConfig:   &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
			ForceAttemptHTTP2: true,
			HTTP2:             &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		}},
	}, nil
}

// StatusError is the API server's refusal.
type StatusError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (e *StatusError) Error() string { return e.Message }

// Is reports whether err is a refusal with that HTTP status.
func Is(err error, code int) bool {
	status, ok := errors.AsType[*StatusError](err)
	return ok && status.Code == code
}

// Ignore returns nil for a refusal with that HTTP status, and any other error as it is.
func Ignore(code int, err error) error {
	if Is(err, code) {
		return nil
	}
	return err
}

// Get decodes the object at path into out.
func (c *Client) Get(ctx context.Context, path string, out any) error {
	return c.call(ctx, http.MethodGet, path, "", nil, out)
}

// Create posts object to the collection at path.
func (c *Client) Create(ctx context.Context, path string, object any) error {
	return c.send(ctx, http.MethodPost, path, "application/json", object)
}

// CreateYAML posts a manifest to the collection at path.
func (c *Client) CreateYAML(ctx context.Context, path, manifest string) error {
	return c.call(ctx, http.MethodPost, path, "application/yaml", []byte(manifest), nil)
}

// Update replaces the object at path, unless its resource version is stale.
func (c *Client) Update(ctx context.Context, path string, object any) error {
	return c.send(ctx, http.MethodPut, path, "application/json", object)
}

// Fields is part of a patch.
type Fields map[string]any

// Merge sends a JSON merge patch, which replaces lists.
func (c *Client) Merge(ctx context.Context, path string, patch Fields) error {
	return c.send(ctx, http.MethodPatch, path, "application/merge-patch+json", patch)
}

// MergeLists sends a strategic merge patch, which only built-in types take.
func (c *Client) MergeLists(ctx context.Context, path string, patch Fields) error {
	return c.send(ctx, http.MethodPatch, path, "application/strategic-merge-patch+json", patch)
}

// Apply sends a server-side apply, which takes over the fields of other managers.
func (c *Client) Apply(ctx context.Context, path, manager string, object any) error {
	return c.send(ctx, http.MethodPatch, path+"?force=true&fieldManager="+manager, "application/apply-patch+yaml", object)
}

// Delete removes the object at path, if it exists.
func (c *Client) Delete(ctx context.Context, path string) error {
	return Ignore(http.StatusNotFound, c.call(ctx, http.MethodDelete, path, "", nil, nil))
}

func (c *Client) send(ctx context.Context, method, path, contentType string, object any) error {
	body, err := json.Marshal(object)
	if err != nil {
		return fmt.Errorf("encode %s: %w", path, err)
	}
	return c.call(ctx, method, path, contentType, body, nil)
}

func (c *Client) call(ctx context.Context, method, path, contentType string, body []byte, out any) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	answer, err := c.open(ctx, method, path, contentType, body)
	if err != nil {
		return err
	}
	defer answer.Close()
	if out == nil {
		return nil
	}
	if err := json.NewDecoder(answer).Decode(out); err != nil {
		return fmt.Errorf("decode %s: %w", path, err)
	}
	return nil
}

// open asks again when told to, as client-go does: a new CRD's storage answers 429 at first.
func (c *Client) open(ctx context.Context, method, path, contentType string, body []byte) (io.ReadCloser, error) {
	for {
		answer, err := c.openOnce(ctx, method, path, contentType, body)
		if !Is(err, http.StatusTooManyRequests) || !control.Sleep(ctx, retryInterval/4) {
			return answer, err
		}
	}
}

func (c *Client) openOnce(ctx context.Context, method, path, contentType string, body []byte) (io.ReadCloser, error) {
	token, err := os.ReadFile(accountDir + "token") // the kubelet rotates it
	if err != nil {
		return nil, fmt.Errorf("read service account token: %w", err)
	}
	request, err := http.NewRequestWithContext(ctx, method, c.Host+path, bytes.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("request %s: %w", path, err)
	}
	request.Header.Set("Authorization", "Bearer "+string(token))
	request.Header.Set("Accept", "application/json")
	if contentType != "" {
		request.Header.Set("Content-Type", contentType)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response.Body, nil
	}
	defer response.Body.Close()
	refusal := &StatusError{Code: response.StatusCode}
	if json.NewDecoder(response.Body).Decode(refusal) != nil {
		refusal.Message = fmt.Sprintf("%s %s: %s", method, path, response.Status)
	}
	return nil, refusal
}
