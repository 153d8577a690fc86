package node

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/constants"

	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

// writeFiles writes machine.files, at every boot. It fails on much that the validator lets through.
func writeFiles(sys *system.System, cfg config.Provider) error {
	files, err := cfg.Machine().Files()
	if err != nil {
		return fmt.Errorf("error generating extra files: %w", err)
	}
	for _, file := range files {
		name, content := filepath.Clean(file.Path()), file.Content()
		existing, readErr := os.ReadFile(sys.Path(name))
		writable := strings.HasPrefix(name, "/var/") || filepath.Dir(name) == constants.ManifestsDirectory ||
			name == filepath.Join("/etc", constants.CRICustomizationConfigPart)
		switch op := file.Op(); {
		case op == "create" && !writable:
			return fmt.Errorf("create operation not allowed outside of /var: %q", file.Path())
		case op == "create":
		case op != "overwrite" && op != "append":
			return fmt.Errorf("unknown operation for file %q: %q", file.Path(), op)
		case readErr != nil:
			return fmt.Errorf("file must exist: %q", file.Path())
		case op == "append":
			content = string(existing) + "\n" + content
		}
		if err := sys.WriteFile(name, []byte(content), file.Permissions()); err != nil {
			return err
		}
	}
	return nil
}
