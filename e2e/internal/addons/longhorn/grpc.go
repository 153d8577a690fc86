package longhorn

import (
	"context"
	"encoding/binary"
	"io"
	"net/http"
	"path"

	"google.golang.org/protobuf/encoding/protowire"
)

// message holds the length-delimited fields of a protocol buffer by number, which is all that kubelet's few calls
// need. The gRPC library would add to the size and start-up cost of every stand-in container.
type message map[protowire.Number]string

func decode(data []byte) message {
	m := message{}
	for len(data) > 0 {
		number, kind, length := protowire.ConsumeField(data)
		if length < 0 {
			break
		}
		if kind == protowire.BytesType {
			m[number], _ = protowire.ConsumeString(data[protowire.SizeTag(number):])
		}
		data = data[length:]
	}
	return m
}

func (m message) encode() (data []byte) {
	for number, value := range m {
		data = protowire.AppendString(protowire.AppendTag(data, number, protowire.BytesType), value)
	}
	return data
}

// methods serves unary gRPC calls, by the last part of their names.
type methods map[string]func(context.Context, message) (message, error)

func (all methods) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	const prefix, unimplemented, internal = 5, "12", "13"
	w.Header().Set("Content-Type", "application/grpc")
	method, known := all[path.Base(r.URL.Path)]
	body, err := io.ReadAll(r.Body)
	if !known || err != nil || len(body) < prefix {
		w.Header().Set("Grpc-Status", unimplemented)
		return
	}
	answer, err := method(r.Context(), decode(body[prefix:]))
	if err != nil {
		w.Header().Set("Grpc-Status", internal)
		w.Header().Set("Grpc-Message", err.Error())
		return
	}
	data := answer.encode()
	w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
	// If the write fails, kubelet reports it.
	_, _ = w.Write(append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(data))), data...))
}
