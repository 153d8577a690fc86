// Package talosctl holds the lab's stand-in for Talos to upstream's behaviour, with the real talosctl and without Furrow.
package talosctl
