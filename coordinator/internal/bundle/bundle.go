// Package bundle saves what is known of a cluster in one archive that holds no secret, and reads it
// back, so that it can be diagnosed far from the cluster.
package bundle

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/status"
	"github.com/furrow-dev/furrow/coordinator/internal/version"
)

// Format is the newest bundle format that this build reads, and the one that it writes.
const Format = 1

// The members of the archive, which is a gzipped tar. Logs follow them.
const (
	directory    = "furrow-bundle/"
	manifestName = directory + "manifest.json"
	stateName    = directory + "state.json"
	timelineName = directory + "timeline.txt"
	logsName     = directory + "logs/"
)

// Manifest says what a bundle is.
type Manifest struct {
	Format int `json:"format"`
	// Furrow is the version that wrote it.
	Furrow string `json:"furrow"`
	// Missing says which logs could not be had, and why.
	Missing []string `json:"missing"`
}

// Log is one log. Its name is a relative path.
type Log struct{ Name, Text string }

// Contents is what goes into a bundle.
type Contents struct {
	State   status.State
	Logs    []Log
	Missing []string
}

// Write writes a bundle. Nothing in it should be secret; as a last guard, all of it is searched for
// the cluster's secrets and for what looks like anybody's.
func Write(w io.Writer, contents Contents, secrets record.Secrets) error {
	redactor, err := newRedactor(contents.State.Record, secrets)
	if err != nil {
		return err
	}
	manifest, err := json.MarshalIndent(Manifest{Format, version.String(), append([]string{}, contents.Missing...)}, "", "  ")
	if err != nil {
		return fmt.Errorf("encode the manifest: %w", err)
	}
	state, err := json.Marshal(contents.State)
	if err != nil {
		return fmt.Errorf("encode the state: %w", err)
	}
	if state, err = maskDocuments(state, contents.State.Record.Spec); err != nil {
		return err
	}
	members := []Log{
		{manifestName, redactor.json(manifest)},
		{stateName, redactor.json(state)},
		{timelineName, redactor.text(timeline(contents.State))},
	}
	for _, log := range contents.Logs {
		members = append(members, Log{logsName + log.Name, redactor.text(log.Text)})
	}
	return writeArchive(w, members, contents.State.Report.ObservedAt)
}

func writeArchive(w io.Writer, members []Log, modified time.Time) error {
	compressed := gzip.NewWriter(w)
	archive := tar.NewWriter(compressed)
	for _, member := range members {
		header := &tar.Header{Name: member.Name, Mode: 0o600, Size: int64(len(member.Text)), ModTime: modified.Truncate(time.Second)}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := io.WriteString(archive, member.Text); err != nil {
			return err
		}
	}
	return errors.Join(archive.Close(), compressed.Close())
}
