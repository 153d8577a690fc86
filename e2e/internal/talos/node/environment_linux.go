package node

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/constants"

	"github.com/furrow-dev/furrow/e2e/internal/talos/system"
)

// setEnvironment gives machine.env to the stand-in's own clients. Services get it as they start.
func setEnvironment(cfg config.Provider) error {
	for name, value := range cfg.Machine().Env() {
		if err := os.Setenv(name, value); err != nil {
			return fmt.Errorf("set %s: %w", name, err)
		}
	}
	return nil
}

// trustRoots adds the config's roots to the public ones, before it returns and whenever they change. A program
// that has read the file already does not read it again.
func (n *node) trustRoots(ctx context.Context) error {
	file := n.sys.Path(constants.DefaultTrustedCAFile)
	public, err := os.ReadFile(file)
	if err != nil {
		return fmt.Errorf("read public roots: %w", err)
	}
	wanted := func() (string, bool) {
		return strings.Join(append([]string{string(public)}, n.sys.Config.Get().TrustedRoots().ExtraTrustedRootCertificates()...), "\n\n"), true
	}
	write := func(_ context.Context, roots string) {
		n.sys.Logs.Report("secrets.TrustedRootsController", n.sys.WriteFile(constants.DefaultTrustedCAFile, []byte(roots), 0o644))
	}
	first, _ := wanted()
	write(ctx, first)
	go system.Follow(ctx, n.sys, wanted, write)
	return nil
}
