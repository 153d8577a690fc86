// Command furrow-lab-relay passes TCP connections to a Unix socket. Run on a host of the lab, it lets
// the nodes reach a server in a test's own process, which is outside the lab's network.
package main

import (
	"fmt"
	"io"
	"net"
	"os"
)

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: furrow-lab-relay HOST:PORT SOCKET")
		os.Exit(2)
	}
	fmt.Fprintln(os.Stderr, "furrow-lab-relay:", serve(os.Args[1], os.Args[2]))
	os.Exit(1)
}

func serve(address, socket string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	fmt.Println("listening")
	for {
		caller, err := listener.Accept()
		if err != nil {
			return err
		}
		go relay(caller, socket)
	}
}

// relay ends both connections when either ends.
func relay(caller net.Conn, socket string) {
	defer caller.Close()
	server, err := net.Dial("unix", socket)
	if err != nil {
		fmt.Fprintln(os.Stderr, "furrow-lab-relay:", err)
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, caller)
	}()
	_, _ = io.Copy(caller, server)
}
