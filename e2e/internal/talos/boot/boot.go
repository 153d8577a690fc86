// Package boot is the Talos stand-in's boot loader and installer: which system a disk starts, and which it
// falls back to.
package boot

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/furrow-dev/furrow/e2e/internal/machine"
)

const entriesFile = "boot.json"

// Entries is what a system disk holds of Talos.
type Entries struct {
	Default  machine.Image  `json:"default"`
	Previous *machine.Image `json:"previous,omitempty"`
	// OnTrial holds from an upgrade until the new system has once been running and ready.
	OnTrial bool `json:"onTrial,omitempty"`
	// Staged is installed at the next boot.
	Staged *machine.Image `json:"staged,omitempty"`
}

// Read returns the entries of the disk in dir. One that was never upgraded holds what it was cloned from.
func Read(dir string, cloned machine.Image) (Entries, error) {
	entries := Entries{}
	content, err := os.ReadFile(filepath.Join(dir, entriesFile))
	if errors.Is(err, fs.ErrNotExist) {
		return Entries{Default: cloned}, nil
	}
	if err = errors.Join(err, json.Unmarshal(content, &entries)); err != nil {
		return Entries{}, fmt.Errorf("read boot entries: %w", err)
	}
	return entries, nil
}

// Write replaces the entries of the disk in dir, in one step.
func (e *Entries) Write(dir string) error {
	content, err := json.Marshal(e)
	if err == nil {
		err = renameio.WriteFile(filepath.Join(dir, entriesFile), content, 0o644, renameio.WithTempDir(dir))
	}
	if err != nil {
		return fmt.Errorf("write boot entries: %w", err)
	}
	return nil
}

// Install makes a system the default, on trial.
func (e *Entries) Install(image machine.Image) {
	*e = Entries{Default: image, Previous: new(e.Default), OnTrial: true}
}

// Revert makes the previous system the default.
func (e *Entries) Revert() error {
	if e.Previous == nil {
		return errors.New("cannot rollback: no previous installation")
	}
	*e = Entries{Default: *e.Previous, Previous: new(e.Default)}
	return nil
}
