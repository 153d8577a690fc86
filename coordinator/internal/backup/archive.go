// Package backup writes and reads snapshots: etcd's data with Furrow's record and secrets, in one
// encrypted file. It keeps them in a directory or a bucket, and prepares etcd's data for a restore.
package backup

import (
	"bufio"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"filippo.io/age"

	"github.com/furrow-dev/furrow/coordinator/internal/record"
)

// Format is the newest archive format that this build reads, and the one that it writes: inside age,
// and then gzip, one line of JSON followed by etcd's snapshot as etcd sent it.
const Format = 1

// largestHeader bounds what is read into memory. Most of a header is the spec's local files.
const largestHeader = 256 << 20

// Contents is what a snapshot holds besides etcd's data.
type Contents struct {
	TakenAt time.Time
	Record  record.Record
	Secrets record.Secrets
}

type header[R, S any] struct {
	Format  int       `json:"format"`
	TakenAt time.Time `json:"takenAt"`
	Record  R         `json:"record"`
	Secrets S         `json:"secrets"`
}

// Source streams an etcd snapshot.
type Source func(to io.Writer) error

// Write streams an archive to out. Unless etcd's data is whole, the archive is left without the end
// that age needs, so that it can never be opened.
func Write(out io.Writer, contents Contents, etcd Source, recipients []age.Recipient) error {
	encrypted, err := age.Encrypt(out, recipients...)
	if err != nil {
		return fmt.Errorf("encrypt: %w", err)
	}
	compressed, err := gzip.NewWriterLevel(encrypted, gzip.BestSpeed)
	if err != nil {
		return err
	}
	line := header[record.Record, record.Secrets]{Format, contents.TakenAt.UTC(), contents.Record, contents.Secrets}
	if err := json.NewEncoder(compressed).Encode(line); err != nil {
		return err
	}
	check := newChecker()
	if err := etcd(io.MultiWriter(compressed, check)); err != nil {
		return err
	}
	if _, err := check.digest(); err != nil {
		return err
	}
	if err := compressed.Close(); err != nil {
		return err
	}
	return encrypted.Close()
}

// UnreadableError reports an archive that is damaged, is no archive, or is for other keys.
type UnreadableError struct{ Err error }

func (e *UnreadableError) Error() string { return e.Err.Error() }
func (e *UnreadableError) Unwrap() error { return e.Err }

func unreadable(format string, args ...any) error {
	return &UnreadableError{fmt.Errorf(format, args...)}
}

// Read streams etcd's data to etcd, and returns the rest and the data's SHA-256. What etcd received
// may be used only if Read succeeds.
func Read(in io.Reader, etcd io.Writer, identities []age.Identity) (_ Contents, sha256 string, err error) {
	source := &watchedReader{Reader: in}
	contents, data, err := open(source, identities)
	check := newChecker()
	if err == nil {
		body := &watchedReader{Reader: data}
		if _, err = io.Copy(io.MultiWriter(etcd, check), body); body.failure != nil {
			err = damaged(err)
		}
	}
	if source.failure != nil {
		return Contents{}, "", source.failure // the storage failed, which says nothing of the archive
	} else if err != nil {
		return Contents{}, "", err
	}
	if sha256, err = check.digest(); err != nil {
		return Contents{}, "", damaged(err)
	}
	return contents, sha256, nil
}

func damaged(err error) error {
	return unreadable("it is damaged or cut short (%w): use another snapshot", err)
}

func open(in io.Reader, identities []age.Identity) (Contents, io.Reader, error) {
	decrypted, err := age.Decrypt(in, identities...)
	if errors.As(err, new(*age.NoIdentityMatchError)) {
		return Contents{}, nil, unreadable("it is encrypted for other keys: give the secret key of one of its recipients, or its passphrase")
	} else if err != nil {
		// age's message quotes the start of the file, which may be a key given in the wrong place.
		return Contents{}, nil, unreadable("it is not a file that age encrypted, or its start is damaged: give one that `furrow snapshot` wrote")
	}
	plain, err := gzip.NewReader(decrypted)
	if errors.Is(err, gzip.ErrHeader) {
		return Contents{}, nil, unreadable("it is not a snapshot: give a file that `furrow snapshot` wrote (an export is for `furrow state import`)")
	} else if err != nil {
		return Contents{}, nil, damaged(err)
	}
	start := bufio.NewReader(io.LimitReader(plain, largestHeader))
	line, err := start.ReadBytes('\n')
	if err != nil {
		return Contents{}, nil, damaged(err)
	}
	contents, err := decode(line)
	return contents, io.MultiReader(start, plain), err
}

func decode(line []byte) (contents Contents, err error) {
	var stored header[json.RawMessage, json.RawMessage]
	err = json.Unmarshal(line, &stored)
	switch {
	case stored.Format > Format:
		return contents, unreadable("it has format %d and this Furrow reads up to format %d: use the newer Furrow that wrote it", stored.Format, Format)
	case err != nil || stored.Format < 1:
		return contents, unreadable("it is not a snapshot: give a file that `furrow snapshot` wrote")
	}
	contents.TakenAt = stored.TakenAt
	if contents.Record, err = record.Decode(stored.Record); err == nil {
		err = json.Unmarshal(stored.Secrets, &contents.Secrets)
	}
	if err != nil {
		return contents, &UnreadableError{err}
	}
	return contents, nil
}

// watchedReader remembers that it failed, so that its failures can be told from those of others in a chain.
type watchedReader struct {
	io.Reader
	failure error
}

func (r *watchedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && err != io.EOF {
		r.failure = err
	}
	return n, err
}
