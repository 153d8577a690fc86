//go:build linux

package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// A conversation on the control socket is one byte that carries the caller's three streams, a request,
// any number of signals, and a reply.
type request struct {
	AddFault   string   `json:"addFault,omitempty"`
	ClearFault string   `json:"clearFault,omitempty"`
	Exec       *command `json:"exec,omitempty"`
}

type reply struct {
	ExitCode int    `json:"exitCode"`
	Error    string `json:"error,omitempty"`
}

// atSocket calls use with the control socket's address. The address goes through a descriptor, because a
// lab's directory may be longer than a socket's path can be.
func atSocket(runDir string, use func(*net.UnixAddr) error) error {
	dir, err := os.Open(runDir)
	if err != nil {
		return err
	}
	defer dir.Close()
	return use(&net.UnixAddr{Net: "unix", Name: fmt.Sprintf("/proc/self/fd/%d/control.sock", dir.Fd())})
}

func listen(runDir string) (listener *net.UnixListener, err error) {
	err = atSocket(runDir, func(address *net.UnixAddr) error {
		if listener, err = net.ListenUnix("unix", address); err != nil {
			return err
		}
		return os.Chmod(address.Name, 0o600)
	})
	if err != nil {
		return nil, fmt.Errorf("open the control socket: %w", err)
	}
	return listener, nil
}

// AddFault puts a fault in force. The network and Harvester are in that condition when it returns.
func AddFault(dir, fault string) error {
	_, err := call(dir, request{AddFault: fault}, nil)
	return err
}

// ClearFault lifts a fault, or all of that name when it has no target.
func ClearFault(dir, fault string) error {
	_, err := call(dir, request{ClearFault: fault}, nil)
	return err
}

func call(dir string, req request, signals <-chan os.Signal) (int, error) {
	var conn *net.UnixConn
	err := atSocket(state{Options: Options{Dir: dir}}.runDir(), func(address *net.UnixAddr) (err error) {
		conn, err = net.DialUnix("unix", nil, address)
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("no lab of yours is running in %s (start one with `furrow-lab up --dir %[1]s`): %w", dir, err)
	}
	defer conn.Close()

	encoder := json.NewEncoder(conn)
	_, _, err = conn.WriteMsgUnix([]byte{0}, unix.UnixRights(unix.Stdin, unix.Stdout, unix.Stderr), nil)
	if err := errors.Join(err, encoder.Encode(req)); err != nil {
		return 0, fmt.Errorf("ask the lab in %s: %w", dir, err)
	}
	if signals != nil {
		go func() {
			for signal := range signals {
				_ = encoder.Encode(signal) // a lab that is gone shows in the reply
			}
		}()
	}
	var answer reply
	if err := json.NewDecoder(conn).Decode(&answer); err != nil {
		return 0, fmt.Errorf("the lab in %s went down: %w", dir, err)
	}
	if answer.Error != "" {
		return answer.ExitCode, errors.New(answer.Error)
	}
	return answer.ExitCode, nil
}

func (s *server) handle(ctx context.Context, conn *net.UnixConn) {
	defer conn.Close()
	code, err := s.answer(ctx, conn)
	answer := reply{ExitCode: code}
	if err != nil {
		answer.Error = err.Error()
	}
	if err := json.NewEncoder(conn).Encode(answer); err != nil && !errors.Is(err, syscall.EPIPE) {
		slog.Warn("reply on the control socket", "error", err)
	}
}

func (s *server) answer(ctx context.Context, conn *net.UnixConn) (int, error) {
	streams, err := receiveStreams(conn)
	if err != nil {
		return 0, fmt.Errorf("receive the caller's streams: %w", err)
	}
	defer func() {
		for _, stream := range streams {
			_ = stream.Close()
		}
	}()
	decoder := json.NewDecoder(conn)
	var req request
	switch err := decoder.Decode(&req); {
	case err != nil:
		return 0, fmt.Errorf("read the request: %w", err)
	case req.Exec != nil:
		return s.exec(*req.Exec, streams, decoder)
	case req.ClearFault != "":
		return 0, s.changeFault(ctx, req.ClearFault, false)
	default:
		return 0, s.changeFault(ctx, req.AddFault, true)
	}
}

func receiveStreams(conn *net.UnixConn) (streams [3]*os.File, err error) {
	control := make([]byte, unix.CmsgSpace(4*len(streams)))
	_, n, _, _, err := conn.ReadMsgUnix(make([]byte, 1), control)
	if err != nil {
		return streams, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:n])
	if err != nil || len(messages) != 1 {
		return streams, errors.Join(errors.New("none were sent"), err)
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	for i, fd := range fds {
		streams[i] = os.NewFile(uintptr(fd), "stream")
	}
	return streams, err
}
