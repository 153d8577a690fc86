package bundle

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/furrow-dev/furrow/coordinator/internal/diagnosis"
	"github.com/furrow-dev/furrow/coordinator/internal/record"
	"github.com/furrow-dev/furrow/coordinator/internal/spec"
	"github.com/furrow-dev/furrow/coordinator/internal/status"
)

// The limits on a bundle, unpacked.
const (
	mostMemberBytes  = 128 << 20
	mostArchiveBytes = 2 << 30
)

var errNotBundle = errors.New("it is not a Furrow bundle: give the .tar.gz file that `furrow bundle NAME` wrote")

// Bundle is what Read keeps of one: the logs are for people.
type Bundle struct {
	Manifest Manifest
	State    status.State
}

// Read reads a bundle, which may come from anybody. It unpacks nothing to disk.
func Read(r io.Reader) (Bundle, error) {
	manifest, state, err := readMembers(r)
	if err != nil {
		return Bundle{}, err
	}
	var b Bundle
	// The format is checked first, since a newer state may not even decode.
	if json.Unmarshal(manifest, &b.Manifest) != nil || b.Manifest.Format < 1 {
		return Bundle{}, errNotBundle
	}
	if b.Manifest.Format > Format {
		return Bundle{}, fmt.Errorf("it has format %d and this Furrow reads up to format %d: use Furrow %.40s or later",
			b.Manifest.Format, Format, b.Manifest.Furrow)
	}
	if state == nil {
		return Bundle{}, damaged(errors.New("it has no state.json"))
	}
	if err := json.Unmarshal(state, &b.State); err != nil {
		return Bundle{}, damaged(fmt.Errorf("state.json: %w", err))
	}
	if b.State.Record.Format > record.Format {
		return Bundle{}, &record.NewerFormatError{Format: b.State.Record.Format}
	}
	if b.State.Record.Spec, err = checked(b.State.Record.Spec); err != nil {
		return Bundle{}, damaged(err)
	}
	return b, nil
}

// readMembers returns the manifest and the state, or nil for one that is not there. It reads to the
// end, where gzip keeps its checksum.
func readMembers(r io.Reader) (manifest, state []byte, err error) {
	unpacked, err := gzip.NewReader(r)
	if err != nil {
		return nil, nil, errNotBundle
	}
	limited := &io.LimitedReader{R: unpacked, N: mostArchiveBytes}
	archive := tar.NewReader(limited)
	for err == nil {
		var header *tar.Header
		if header, err = archive.Next(); err != nil {
			break
		}
		switch strings.TrimPrefix(header.Name, "./") {
		case manifestName:
			manifest, err = readMember(archive, header)
		case stateName:
			state, err = readMember(archive, header)
		}
	}
	if errors.Is(err, io.EOF) {
		_, err = io.Copy(io.Discard, limited)
	}
	switch {
	case limited.N == 0:
		return nil, nil, fmt.Errorf("it unpacks to more than %d GiB, which no bundle does", mostArchiveBytes>>30)
	case errors.Is(err, tar.ErrHeader) && manifest == nil:
		return nil, nil, errNotBundle
	case err != nil:
		return nil, nil, damaged(err)
	}
	return manifest, state, nil
}

func readMember(archive *tar.Reader, header *tar.Header) ([]byte, error) {
	switch {
	case header.Typeflag != tar.TypeReg:
		return nil, fmt.Errorf("%s is not a regular file", header.Name)
	case header.Size > mostMemberBytes:
		return nil, fmt.Errorf("%s is larger than %d MiB", header.Name, mostMemberBytes>>20)
	}
	return io.ReadAll(archive)
}

// checked passes a spec through the cluster file's checks, on which steps and rules rely.
func checked(s spec.Spec) (spec.Spec, error) {
	text, err := json.Marshal(s)
	if err != nil {
		return s, err
	}
	// A URL's password may not hold brackets.
	text = bytes.ReplaceAll(text, []byte(":"+redacted+"@"), []byte(":redacted@"))
	file, err := spec.Parse("spec", text, "/", spec.WithoutLocalFiles())
	var invalid *spec.Invalid
	if errors.As(err, &invalid) {
		return s, fmt.Errorf("its cluster file is not valid: %s: %s", invalid.Problems[0].Key, invalid.Problems[0].Message)
	}
	return file.Spec, err
}

func damaged(cause error) error {
	return fmt.Errorf("it is damaged (%w): copy it again, or make a new one with `furrow bundle NAME`", cause)
}

// Explain diagnoses the saved moment again, with this build's rules.
func (b Bundle) Explain() (report status.Report, err error) {
	// Rules trust what observers guarantee of a Snapshot, and an edited one guarantees nothing.
	defer func() {
		if cause := recover(); cause != nil {
			err = damaged(fmt.Errorf("its state cannot be diagnosed: %v", cause))
		}
	}()
	s := b.State.Situation()
	statuses, findings, err := diagnosis.Replay(s)
	if err != nil {
		return status.Report{}, damaged(err)
	}
	return status.NewState(s, statuses, findings).Report, nil
}
