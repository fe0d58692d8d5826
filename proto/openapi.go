// Package proto holds the definition of delayd's API. The Go code for gRPC is in delayd/v1.
package proto

import _ "embed"

// OpenAPI describes the REST API, as OpenAPI 3.0 in JSON.
//
//go:embed openapi.json
var OpenAPI []byte
