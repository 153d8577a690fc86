package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"filippo.io/age"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/furrow-dev/furrow/coordinator/internal/statedir"
	"github.com/furrow-dev/furrow/coordinator/internal/workstation"
)

const passphraseUsage = "a file whose first line is the passphrase (default: ask)"

func (a *app) stateCommand() *cobra.Command {
	return group("state", "Move a cluster's record and keys between state directories", a.exportCommand(), a.importCommand())
}

func (a *app) exportCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "export NAME",
		Short:   "Save a cluster's record and keys, encrypted with age",
		Example: "  furrow state export demo\n  furrow state export demo -f demo.age --recipient age1...",
		Args:    oneName,
	}
	flags := command.Flags()
	path := flags.StringP("file", "f", "", "where to save it (default NAME.furrow.age)")
	keys := flags.StringArrayP("recipient", "r", nil, "an age public key to encrypt for, in place of a passphrase; may be repeated")
	passphraseFile := flags.String("passphrase-file", "", passphraseUsage)
	command.MarkFlagsMutuallyExclusive("recipient", "passphrase-file")
	command.RunE = a.run(func(ctx context.Context, root statedir.Root, args []string) error {
		cluster, err := workstation.Load(ctx, root, args[0])
		if err != nil {
			return err
		}
		recipients, err := a.recipients(*keys, *passphraseFile)
		if err != nil {
			return err
		}
		var encrypted bytes.Buffer
		if err := cluster.Export(&encrypted, recipients...); err != nil {
			return err
		}
		if *path == "" {
			*path = args[0] + ".furrow.age"
		}
		if err := writeNew(*path, encrypted.Bytes()); err != nil {
			return err
		}
		_, err = fmt.Fprintln(a.Out, "Wrote", *path)
		return err
	})
	return command
}

// writeNew never replaces a file: it may be the only copy of another cluster's keys.
func writeNew(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return badInput("%s exists and was left as it is: move it away, or pass another -f", path)
	} else if err != nil {
		return badInput("%w: pass another -f", err)
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}

func (a *app) recipients(keys []string, passphraseFile string) ([]age.Recipient, error) {
	if len(keys) > 0 {
		recipients, err := age.ParseRecipients(strings.NewReader(strings.Join(keys, "\n")))
		if err != nil {
			return nil, badInput("--recipient is not an age public key: give one that starts with age1, as age-keygen prints it")
		}
		return recipients, nil
	}
	passphrase, err := a.passphrase(passphraseFile, "Passphrase: ", "Once more: ")
	if err != nil {
		return nil, err
	}
	recipient, err := age.NewScryptRecipient(passphrase)
	return []age.Recipient{recipient}, err
}

func (a *app) importCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "import FILE | --kubeconfig FILE",
		Short: "Take in a cluster's record and keys, from an export or from the cluster itself",
		Example: "  furrow state import demo.furrow.age\n  furrow state import demo.age --identity key.txt\n" +
			"  furrow state import --kubeconfig demo.kubeconfig   # after the pivot",
		Args: cobra.MaximumNArgs(1),
	}
	flags := command.Flags()
	identityFile := flags.StringP("identity", "i", "", "a file with the age secret key, in place of a passphrase")
	passphraseFile := flags.String("passphrase-file", "", passphraseUsage)
	kubeconfig := flags.String("kubeconfig", "", "an admin kubeconfig of a cluster that has pivoted")
	command.MarkFlagsMutuallyExclusive("identity", "passphrase-file", "kubeconfig")
	command.RunE = a.run(func(ctx context.Context, root statedir.Root, args []string) (err error) {
		var cluster workstation.Cluster
		switch {
		case (len(args) == 1) == (*kubeconfig != ""):
			return badInput("give either the file that `furrow state export` wrote, or --kubeconfig FILE")
		case *kubeconfig != "":
			cluster, err = workstation.ImportFromCluster(ctx, root, *kubeconfig)
		default:
			cluster, err = a.importFile(ctx, root, args[0], *identityFile, *passphraseFile)
		}
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(a.Out, "Imported cluster %s. Next: %s\n", cluster.Dir.Name, a.commandLine("status %s", cluster.Dir.Name))
		return err
	})
	return command
}

func (a *app) importFile(ctx context.Context, root statedir.Root, path, identityFile, passphraseFile string) (workstation.Cluster, error) {
	file, err := os.Open(path)
	if err != nil {
		return workstation.Cluster{}, badInput("%w: give the file that `furrow state export` wrote", err)
	}
	defer file.Close()
	identities, err := a.identities(identityFile, passphraseFile)
	if err != nil {
		return workstation.Cluster{}, err
	}
	return workstation.Import(ctx, root, file, identities...)
}

func (a *app) identities(identityFile, passphraseFile string) ([]age.Identity, error) {
	if identityFile != "" {
		keys, err := os.ReadFile(identityFile)
		if err != nil {
			return nil, badInput("--identity: %w", err)
		}
		identities, err := age.ParseIdentities(bytes.NewReader(keys))
		if err != nil {
			return nil, badInput("--identity: %s holds no age secret key: give the file that age-keygen wrote", identityFile)
		}
		return identities, nil
	}
	passphrase, err := a.passphrase(passphraseFile, "Passphrase: ")
	if err != nil {
		return nil, err
	}
	identity, err := age.NewScryptIdentity(passphrase)
	return []age.Identity{identity}, err
}

// passphrase reads the file or, without one, asks once for each prompt; the answers must agree.
func (a *app) passphrase(path string, prompts ...string) (passphrase string, err error) {
	terminal, _ := a.In.(*os.File)
	switch {
	case path != "":
		data, err := os.ReadFile(path)
		if err != nil {
			return "", badInput("--passphrase-file: %w", err)
		}
		passphrase, _, _ = strings.Cut(strings.ReplaceAll(string(data), "\r\n", "\n"), "\n")
	case terminal == nil || !term.IsTerminal(int(terminal.Fd())):
		return "", badInput("there is no terminal to ask for a passphrase: pass --passphrase-file, or an age key")
	default:
		for i, prompt := range prompts {
			fmt.Fprint(a.Err, prompt)
			typed, err := term.ReadPassword(int(terminal.Fd()))
			fmt.Fprintln(a.Err)
			if err != nil {
				return "", err
			}
			if i > 0 && string(typed) != passphrase {
				return "", badInput("the passphrases differ: try again")
			}
			passphrase = string(typed)
		}
	}
	if passphrase == "" {
		return "", badInput("the passphrase is empty: give one")
	}
	return passphrase, nil
}
