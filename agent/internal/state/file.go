package state

import (
	"errors"
	"fmt"
	"os"
)

// writeFile replaces a secret file, so that a crash leaves the old contents or the new. Callers
// take turns.
func writeFile(path string, contents []byte) error {
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return fmt.Errorf("store %s: %w", path, err)
	}
	_, err = file.Write(contents)
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return fmt.Errorf("store %s: %w", path, err)
	}
	return nil
}
