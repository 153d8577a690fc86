//go:build !linux

package longhorn

import "errors"

func bind(_, _ string) error { return errors.ErrUnsupported }

func unmount(string) error { return errors.ErrUnsupported }
