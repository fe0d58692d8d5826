package apijson_test

import (
	"encoding/json"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/delayd/delayd/proto"
	pb "github.com/delayd/delayd/proto/delayd/v1"
)

func TestOpenAPIDescribesWhatTheCodecWrites(t *testing.T) {
	spec, err := openapi3.NewLoader().LoadFromData(proto.OpenAPI)
	require.NoError(t, err)
	require.NoError(t, spec.Validate(t.Context()))
	for _, schema := range spec.Components.Schemas { // so that a field missing from the file fails
		schema.Value.AdditionalProperties.Has = new(false)
	}
	operations := map[string]*openapi3.Operation{}
	for _, path := range spec.Paths.Map() {
		for _, operation := range path.Operations() {
			operations[operation.OperationID] = operation
		}
	}
	conforms := func(t *testing.T, message protoreflect.MessageDescriptor, content openapi3.Content) {
		kind, err := protoregistry.GlobalTypes.FindMessageByName(message.FullName())
		require.NoError(t, err)
		for _, m := range samples(kind) {
			var value any
			require.NoError(t, json.Unmarshal([]byte(marshal(t, m)), &value))
			require.NoError(t, content.Get("application/json").Schema.Value.VisitJSON(value))
		}
	}
	for _, file := range []protoreflect.FileDescriptor{pb.File_delayd_v1_queue_proto, pb.File_delayd_v1_task_service_proto, pb.File_delayd_v1_clock_proto} {
		methods := file.Services().Get(0).Methods()
		for i := range methods.Len() {
			method := methods.Get(i)
			t.Run(string(method.Name()), func(t *testing.T) {
				operation := operations[string(method.Name())]
				require.NotNil(t, operation, "has no route")
				require.NotEmpty(t, operation.Description)
				conforms(t, method.Output(), operation.Responses.Status(200).Value.Content)
				if operation.RequestBody != nil {
					conforms(t, method.Input(), operation.RequestBody.Value.Content)
				} else {
					require.Len(t, operation.Parameters, method.Input().Fields().Len())
				}
			})
		}
	}
}

// Strict validators, such as Ajv, refuse a schema that has nullable and no type.
func TestOpenAPIHasNullableOnlyBesideAType(t *testing.T) {
	var walk func(value any)
	walk = func(value any) {
		switch value := value.(type) {
		case []any:
			for _, item := range value {
				walk(item)
			}
		case map[string]any:
			require.False(t, value["nullable"] != nil && value["type"] == nil, "%v", value)
			for _, member := range value {
				walk(member)
			}
		}
	}
	var spec any
	require.NoError(t, json.Unmarshal(proto.OpenAPI, &spec))
	walk(spec)
}
