package platform

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"

	"github.com/furrow-dev/furrow/e2e/internal/addons/pod"
)

// Server is the console's API. It knows only the administrator's login.
func Server(ctx context.Context, _ pod.Container) error {
	mux := http.NewServeMux()
	mux.HandleFunc("/healthz", text("ok"))
	mux.HandleFunc("/readyz", text("ok"))
	mux.HandleFunc("/api/", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"error":"unauthorized"}`, http.StatusUnauthorized)
	})
	mux.HandleFunc("POST /api/auth/login", func(w http.ResponseWriter, r *http.Request) {
		var login struct{ Username, Email, Password string }
		name, password := os.Getenv("BUTLER_ADMIN_USERNAME"), os.Getenv("BUTLER_ADMIN_PASSWORD")
		if json.NewDecoder(r.Body).Decode(&login) != nil || password == "" || login.Password != password || login.Username != name && login.Email != name {
			http.Error(w, `{"error":"invalid credentials"}`, http.StatusUnauthorized)
			return
		}
		fmt.Fprintf(w, `{"user":{"name":%q,"isPlatformAdmin":true}}`, name)
	})
	return serve(ctx, mux)
}

// Frontend answers every path with the console's one page.
func Frontend(ctx context.Context, _ pod.Container) error {
	return serve(ctx, text("<!doctype html><title>Butler Console</title>"))
}

// Hello is the application of the lab's own chart.
func Hello(ctx context.Context, _ pod.Container) error { return serve(ctx, text(os.Getenv("MESSAGE"))) }

func text(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, body) }
}

func serve(ctx context.Context, handler http.Handler) error {
	if err := pod.Serve(ctx, ":8080", handler); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}
