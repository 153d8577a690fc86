package testpod

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"
)

// The one exchange is written out here, since net/http's server and client would add a megabyte to
// every node's agent.

const (
	// A fetch is tried for fetchPatience, since a new Service takes a moment to reach each node.
	fetchPatience   = 10 * time.Second
	fetchRetry      = 250 * time.Millisecond
	exchangeTimeout = 3 * time.Second
	maxRequestBytes = 16 << 10
)

func response(payload []byte) []byte {
	return fmt.Appendf(nil, "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s", len(payload), payload)
}

func serve(ctx context.Context, address string, payload []byte) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	for reply := response(payload); ; {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return nil
		} else if err != nil {
			return err
		}
		go answer(conn, reply)
	}
}

// answer replies once the request's headers have ended. The client is the one to notice a failure.
func answer(conn net.Conn, reply []byte) {
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(exchangeTimeout))
	for lines := bufio.NewScanner(io.LimitReader(conn, maxRequestBytes)); lines.Scan(); {
		if lines.Text() == "" {
			_, _ = conn.Write(reply)
			return
		}
	}
}

func fetch(ctx context.Context, address string, payload []byte) error {
	ctx, cancel := context.WithTimeout(ctx, fetchPatience)
	defer cancel()
	for want := response(payload); ; {
		err := fetchOnce(address, want)
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(fetchRetry):
		}
	}
}

func fetchOnce(address string, want []byte) error {
	conn, err := net.DialTimeout("tcp", address, exchangeTimeout)
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Timeout() {
		return errors.New("no answer")
	} else if ok {
		return failure.Err
	} else if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(exchangeTimeout))
	if _, err := io.WriteString(conn, "GET / HTTP/1.0\r\n\r\n"); err != nil {
		return err
	}
	got := make([]byte, len(want))
	n, _ := io.ReadFull(conn, got) // What came tells more than why it ended.
	switch got = got[:n]; {
	case !bytes.HasPrefix(want, got):
		status, _, _ := strings.Cut(string(got), "\r")
		return fmt.Errorf("something else answers there, with %.40q", status)
	case n < len(want):
		return fmt.Errorf("it connects, but only %d of %d bytes come", n, len(want))
	}
	return nil
}
