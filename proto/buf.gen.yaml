version: v2
plugins:
  - local: protoc-gen-go
    out: .
    opt: paths=source_relative
  - local: protoc-gen-go-grpc
    out: .
    opt: paths=source_relative
  # A package apart, so that a gRPC client does not link the gateway.
  - local: protoc-gen-grpc-gateway
    out: gateway
    opt:
      - paths=source_relative
      - standalone=true
      - grpc_api_configuration=routes.yaml
  - local: [go, run, ../internal/api/openapigen]
    out: .
    strategy: all
