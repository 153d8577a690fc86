# Needs protoc-gen-go v1.36 and protoc-gen-go-grpc v1.6 on PATH.
version: v2
plugins:
  - local: protoc-gen-go
    out: .
    opt: paths=source_relative
  - local: protoc-gen-go-grpc
    out: .
    opt: paths=source_relative
