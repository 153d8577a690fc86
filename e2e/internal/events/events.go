// Package events writes and reads the lab's log of conditions and requests. Every process in a lab
// appends to one file, on the machine's one clock.
package events

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"time"
)

const fileName = "events.jsonl"

// Kind tells what the lab did from what was asked of it.
type Kind string

// The kinds of event.
const (
	Condition Kind = "condition"
	Request   Kind = "request"
)

// Event is one line of the log. It never holds a secret.
type Event struct {
	Time    time.Time `json:"time"`
	Kind    Kind      `json:"kind"`
	Source  string    `json:"source"` // the stand-in: harvester, talos, upstream, network
	Name    string    `json:"name"`
	Subject string    `json:"subject,omitempty"`
	Detail  string    `json:"detail,omitempty"`
}

// Log appends one source's events. It is safe for concurrent use.
type Log struct {
	file   *os.File
	source string
}

// Open opens the log of the lab in dir.
func Open(dir, source string) (*Log, error) {
	file, err := os.OpenFile(filepath.Join(dir, fileName), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, fmt.Errorf("open event log: %w", err)
	}
	return &Log{file: file, source: source}, nil
}

// Condition records something that the lab brought about.
func (l *Log) Condition(name, subject, detail string) { l.write(Condition, name, subject, detail) }

// Request records something that the lab was asked to do.
func (l *Log) Request(name, subject, detail string) { l.write(Request, name, subject, detail) }

// Close closes the log's file.
func (l *Log) Close() error { return l.file.Close() }

// write makes a single append, so lines from different processes do not interleave.
func (l *Log) write(kind Kind, name, subject, detail string) {
	event := Event{Time: time.Now(), Kind: kind, Source: l.source, Name: name, Subject: subject, Detail: detail}
	if err := json.NewEncoder(l.file).Encode(event); err != nil {
		slog.Error("append to event log", "event", name, "error", err)
	}
}

// Read returns the events so far of the lab in dir.
func Read(dir string) ([]Event, error) {
	file, err := os.Open(filepath.Join(dir, fileName))
	if err != nil {
		return nil, fmt.Errorf("open event log: %w", err)
	}
	defer file.Close()

	var all []Event
	for decoder := json.NewDecoder(file); ; {
		var event Event
		switch err := decoder.Decode(&event); {
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			return all, nil
		case err != nil:
			return nil, fmt.Errorf("read event log: %w", err)
		}
		all = append(all, event)
	}
}
