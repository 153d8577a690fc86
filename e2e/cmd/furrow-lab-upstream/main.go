// Command furrow-lab-upstream serves the lab's Helm repositories and image registries.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/furrow-dev/furrow/e2e/internal/addons/pki"
	"github.com/furrow-dev/furrow/e2e/internal/upstream"
)

const usage = `usage: furrow-lab-upstream hosts
       furrow-lab-upstream serve --dir LABDIR --listen ADDRESS:443 --ca-cert FILE --ca-key FILE
                                 [--profile fast|realistic] [--seed N] [--crds DIR]`

func main() {
	var err error
	switch args := os.Args[1:]; {
	case len(args) == 1 && args[0] == "hosts":
		fmt.Println(strings.Join(upstream.Hosts(), "\n"))
	case len(args) > 0 && args[0] == "serve":
		err = serve(args[1:])
	default:
		err = errors.New(usage)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func serve(args []string) error {
	var options upstream.Options
	flags := flag.NewFlagSet("serve", flag.ExitOnError)
	flags.StringVar(&options.Dir, "dir", "", "the lab's directory")
	flags.StringVar(&options.CRDDir, "crds", "", "a directory of upstream's CRDs, to serve in place of the minimal ones")
	flags.Uint64Var(&options.Seed, "seed", 1, "the seed of the realistic profile's delays")
	profile := flags.String("profile", "fast", "fast or realistic")
	listen := flags.String("listen", "", "the address and port to serve on")
	certFile := flags.String("ca-cert", "", "the certificate of the authority that signs the hosts")
	keyFile := flags.String("ca-key", "", "that authority's key")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if options.Dir == "" || *listen == "" || *certFile == "" || *keyFile == "" {
		return errors.New(usage)
	}
	if options.Realistic = *profile == "realistic"; !options.Realistic && *profile != "fast" {
		return fmt.Errorf("unknown profile %q: use fast or realistic", *profile)
	}
	var err error
	if options.Authority, err = readAuthority(*certFile, *keyFile); err != nil {
		return err
	}
	if err := findBinaries(&options); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", *listen)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return upstream.Serve(ctx, listener, options)
}

func readAuthority(certFile, keyFile string) (*pki.Authority, error) {
	cert, certErr := os.ReadFile(certFile)
	key, keyErr := os.ReadFile(keyFile)
	if err := errors.Join(certErr, keyErr); err != nil {
		return nil, fmt.Errorf("read certificate authority: %w", err)
	}
	return pki.Load(cert, key)
}

// findBinaries fills in the images' binaries, which `make lab` puts beside this one.
func findBinaries(options *upstream.Options) error {
	self, err := os.Executable()
	if err != nil {
		return fmt.Errorf("find own executable: %w", err)
	}
	options.FluxFile = filepath.Join(filepath.Dir(self), "furrow-lab-flux")
	if options.Addon, err = os.ReadFile(filepath.Join(filepath.Dir(self), "furrow-lab-addon")); err != nil {
		return fmt.Errorf("read the images' binary, which `make lab` puts beside this one: %w", err)
	}
	return nil
}
