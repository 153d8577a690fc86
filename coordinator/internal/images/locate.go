package images

import (
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// Binaries are the paths of the static Linux programs that go into the images.
type Binaries struct {
	// Arch is Go's name for their architecture.
	Arch               string
	Coordinator, Agent string
}

// Locate finds the Linux binaries for an architecture that were installed with the running program.
func Locate(arch string) (Binaries, error) {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err != nil {
		return Binaries{}, fmt.Errorf("find this program's directory: %w", err)
	}
	return locate(filepath.Dir(self), arch, runtime.GOOS == "linux" && runtime.GOARCH == arch)
}

// locate takes both binaries from one directory, so that they are of one build.
func locate(dir, arch string, native bool) (Binaries, error) {
	machine, ok := map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}[arch]
	if !ok {
		return Binaries{}, fmt.Errorf("find binaries for linux/%s: Talos runs on amd64 and arm64 only", arch)
	}
	candidates := []string{filepath.Join(dir, "..", "libexec", "furrow", "linux-"+arch), filepath.Join(dir, "linux-"+arch)}
	if native {
		candidates = slices.Insert(candidates, 0, dir)
	}
	var reasons []string
	for _, candidate := range candidates {
		b := Binaries{Arch: arch, Coordinator: filepath.Join(candidate, Coordinator), Agent: filepath.Join(candidate, Agent)}
		err := checkStatic(b.Agent, machine)
		if err == nil {
			err = checkStatic(b.Coordinator, machine)
		}
		if err == nil {
			return b, nil
		}
		reasons = append(reasons, err.Error())
	}
	return Binaries{}, fmt.Errorf("find the linux/%s %s and %s that nodes run: %s; run `make build` or `make install`, or unpack the whole release archive",
		arch, Coordinator, Agent, strings.Join(reasons, "; "))
}

func checkStatic(path string, machine elf.Machine) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is missing", path)
	} else if err != nil {
		return err
	}
	defer file.Close()
	program, err := elf.NewFile(file)
	switch {
	case err != nil, program.OSABI != elf.ELFOSABI_NONE && program.OSABI != elf.ELFOSABI_LINUX,
		program.Type != elf.ET_EXEC && program.Type != elf.ET_DYN:
		return fmt.Errorf("%s is not a Linux program", path)
	case program.Machine != machine:
		return fmt.Errorf("%s is for %s, not %s", path, program.Machine, machine)
	case slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }):
		return fmt.Errorf("%s is dynamically linked (build it with CGO_ENABLED=0)", path)
	}
	return nil
}
