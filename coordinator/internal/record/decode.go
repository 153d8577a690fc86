package record

import (
	"encoding/json"
	"errors"
	"fmt"
)

// NewerFormatError reports a record that a later Furrow wrote.
type NewerFormatError struct{ Format int }

func (e *NewerFormatError) Error() string {
	return fmt.Sprintf("the record has format %d and this Furrow reads up to format %d: it was left untouched; "+
		"use the newer Furrow that wrote it", e.Format, Format)
}

// Decode reads a stored record. The format is checked first, since a newer one may not even decode.
func Decode(data []byte) (Record, error) {
	var header struct {
		Format int `json:"format"`
	}
	if err := json.Unmarshal(data, &header); err != nil {
		return Record{}, fmt.Errorf("decode record: %w", err)
	}
	switch {
	case header.Format > Format:
		return Record{}, &NewerFormatError{Format: header.Format}
	case header.Format < 1:
		return Record{}, errors.New("decode record: it has no format version")
	}
	var r Record
	if err := json.Unmarshal(data, &r); err != nil {
		return Record{}, fmt.Errorf("decode record: %w", err)
	}
	return r.Clone(), nil
}
