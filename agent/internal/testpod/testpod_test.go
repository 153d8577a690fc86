package testpod

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func unusedAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

func TestFetchNamesEachAddressThatFails(t *testing.T) {
	ours, closed := unusedAddress(t), unusedAddress(t)
	serving, stop := context.WithCancel(t.Context())
	served := make(chan error)
	go func() { served <- Run(serving, "serve", []string{"token", ours}) }()
	if err := Run(t.Context(), "fetch", []string{"token", ours}); err != nil {
		t.Fatalf("fetch from a test pod: %v", err)
	}

	response, err := (&http.Client{Transport: &http.Transport{}}).Get("http://" + ours)
	if err != nil {
		t.Fatalf("a real HTTP client: %v", err)
	}
	defer response.Body.Close()
	if body, err := io.ReadAll(response.Body); err != nil || len(body) < payloadBytes || !strings.HasPrefix(string(body), "token\n") {
		t.Errorf("a real HTTP client got %d bytes (%v), want the token and the payload", len(body), err)
	}

	stranger := httptest.NewServer(http.NotFoundHandler())
	defer stranger.Close()
	other := stranger.Listener.Addr().String()
	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	err = Run(brief, "fetch", []string{"token", closed, ours, other})
	want := closed + ": connect: connection refused\n" + other + ": something else answers there, with \"HTTP/1.0 404 Not Found\""
	if err == nil || err.Error() != want {
		t.Errorf("fetch: got %v, want %s", err, want)
	}
	if Run(brief, "fetch", []string{"another", ours}) == nil {
		t.Error("the test pod of another run passed for ours")
	}
	stop()
	if err := <-served; err != nil {
		t.Errorf("serve ended with %v", err)
	}
}

func TestReadWantsAllThatWasWritten(t *testing.T) {
	args := []string{"token", filepath.Join(t.TempDir(), "test")}
	if err := Run(t.Context(), "read", args); err == nil || !strings.Contains(err.Error(), "no such file") {
		t.Errorf("read before write: %v", err)
	}
	for _, job := range []string{"write", "read"} {
		if err := Run(t.Context(), job, args); err != nil {
			t.Fatalf("%s: %v", job, err)
		}
	}
	if err := os.Truncate(args[1], 4096); err != nil {
		t.Fatal(err)
	}
	if err := Run(t.Context(), "read", args); err == nil || !strings.Contains(err.Error(), "its 4096 bytes") {
		t.Errorf("read of a cut file: %v", err)
	}
}
