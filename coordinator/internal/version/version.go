// Package version tells which Furrow this is.
package version

// release is set by the linker.
var release = "dev"

// String returns the release's name.
func String() string { return release }
