package status

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"
)

// StreamPath serves States, one JSON object to a line, from now on.
const StreamPath = "/v1/state"

const (
	streamGap = 100 * time.Millisecond
	// streamSilence ends a stream. The loop publishes every second, so silence means a dead peer.
	streamSilence = 8 * time.Second
)

// ErrNotObserving reports a process that has no state to give, such as a coordinator that does not lead.
var ErrNotObserving = errors.New("it is not the leading coordinator")

// StreamHandler serves the feed at StreamPath.
func StreamHandler(feed *Feed) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+StreamPath, func(w http.ResponseWriter, r *http.Request) {
		if _, ok := feed.Latest(); !ok {
			http.Error(w, ErrNotObserving.Error(), http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "application/x-ndjson")
		encoder, controller := json.NewEncoder(w), http.NewResponseController(w)
		for state := range feed.States(r.Context(), streamGap) {
			err := errors.Join(controller.SetWriteDeadline(time.Now().Add(streamSilence)), encoder.Encode(state), controller.Flush())
			if err != nil {
				return
			}
		}
	})
	return mux
}

// Read follows the stream at baseURL. It returns nil when each returns false, and otherwise why the stream ended.
func Read(ctx context.Context, client *http.Client, baseURL string, each func(State) bool) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(streamSilence, func() { cancel(fmt.Errorf("silent for %s", streamSilence)) })
	defer silence.Stop()

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, baseURL+StreamPath, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK:
	case http.StatusServiceUnavailable:
		return fmt.Errorf("%s: %w", baseURL, ErrNotObserving)
	default:
		return fmt.Errorf("%s: %s", baseURL, response.Status)
	}

	for decoder := json.NewDecoder(response.Body); ; {
		var state State
		if err := decoder.Decode(&state); err != nil {
			return fmt.Errorf("read state from %s: %w", baseURL, err)
		}
		silence.Reset(streamSilence)
		if !each(state) {
			return nil
		}
	}
}
