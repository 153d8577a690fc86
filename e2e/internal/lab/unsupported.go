//go:build !linux

package lab

import (
	"context"
	"fmt"
	"runtime"
)

func unsupported() error {
	return fmt.Errorf("the lab is made of Linux namespaces, which %s lacks: run it in a Linux VM", runtime.GOOS)
}

// Check says why no lab can run here.
func Check() error { return unsupported() }

// Up says why no lab can run here.
func Up(context.Context, Options) error { return unsupported() }

// Down says why no lab can run here.
func Down(string) error { return unsupported() }

// Exec says why no lab can run here.
func Exec(string, string, []string) (int, error) { return 0, unsupported() }

// AddFault says why no lab can run here.
func AddFault(string, string) error { return unsupported() }

// ClearFault says why no lab can run here.
func ClearFault(string, string) error { return unsupported() }

// RunInternal says why no lab can run here.
func RunInternal(string, []string) (int, error) { return 0, unsupported() }
