// Package version tells which Furrow this is.
package version

import (
	"strconv"
	"time"
)

// The linker sets these. committed is in seconds since 1970.
var release, committed = "dev", ""

// String returns the release's name.
func String() string { return release }

// Committed is when the source was committed, which orders any two builds. It is zero when unknown.
func Committed() time.Time {
	seconds, err := strconv.ParseInt(committed, 10, 64)
	if err != nil {
		return time.Time{}
	}
	return time.Unix(seconds, 0).UTC()
}
