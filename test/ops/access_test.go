package ops_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/delayd/delayd/internal/testenv"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

const tokensFile = `
tokens:
  - {name: viewer, token: secret-read, role: read}
  - {name: worker, token: secret-work, role: work}
  - {name: shop, token: secret-write, role: write}
  - {name: careful, token: secret-nobulk, role: write, bulk: false}
  - {name: orders, token: secret-orders, role: admin, queue_prefixes: [refund-, order-]}
`

// servedRPCs asks the node itself which services it has, so that a new one is walked too.
func servedRPCs(t *testing.T, conn *grpc.ClientConn) (rpcs []protoreflect.MethodDescriptor) {
	stream, err := reflectionpb.NewServerReflectionClient(conn).ServerReflectionInfo(as(t, "secret-read"))
	require.NoError(t, err)
	require.NoError(t, stream.Send(&reflectionpb.ServerReflectionRequest{MessageRequest: &reflectionpb.ServerReflectionRequest_ListServices{}}))
	reply, err := stream.Recv()
	require.NoError(t, err)
	for _, service := range reply.GetListServicesResponse().GetService() {
		if strings.HasPrefix(service.Name, "grpc.reflection.v1alpha.") {
			continue // its descriptor is not linked in
		}
		descriptor, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(service.Name))
		require.NoError(t, err)
		methods := descriptor.(protoreflect.ServiceDescriptor).Methods()
		for i := range methods.Len() {
			rpcs = append(rpcs, methods.Get(i))
		}
	}
	return rpcs
}

func TestEveryRPCKeepsToRolesAndPrefixesOnGRPCAndREST(t *testing.T) {
	t.Parallel()
	node := testenv.Delayd(t, "--admin-token", "secret-admin", "--tokens-file", save(t, tokensFile), "--log-level", "debug")
	conn := dial(t, node, nil)
	var routes struct {
		HTTP struct{ Rules []map[string]string }
	}
	require.NoError(t, yaml.Unmarshal([]byte(read(t, "proto/routes.yaml")), &routes))

	overGRPC := func(rpc protoreflect.MethodDescriptor, token, queue string) codes.Code {
		request := dynamicpb.NewMessage(rpc.Input())
		for _, name := range []protoreflect.Name{"queue", "name"} {
			if field := rpc.Input().Fields().ByName(name); field != nil {
				request.Set(field, protoreflect.ValueOfString(queue))
			}
		}
		return status.Code(conn.Invoke(as(t, token), fmt.Sprintf("/%s/%s", rpc.Parent().FullName(), rpc.Name()), request, &emptypb.Empty{}))
	}
	overREST := func(rpc protoreflect.MethodDescriptor, token, queue string) codes.Code {
		for _, rule := range routes.HTTP.Rules {
			for _, method := range []string{"get", "put", "post", "delete"} {
				if rule["selector"] != string(rpc.FullName()) || rule[method] == "" {
					continue
				}
				path := strings.NewReplacer("{queue}", queue, "{name}", queue, "{id}", "1").Replace(rule[method])
				if path == "/v1/audit" {
					path += "?queue=" + queue
				}
				_, reply := call(t, http.DefaultClient, strings.ToUpper(method), node.URL+path, "", "Authorization", "Bearer "+token)
				var failure struct{ Code codes.Code }
				require.NoError(t, json.Unmarshal([]byte(reply), &failure))
				return failure.Code
			}
		}
		t.Fatalf("%s has no route", rpc.FullName())
		return codes.Unknown
	}

	walked := 0
	for _, rpc := range servedRPCs(t, conn) {
		name := string(rpc.Name())
		if rpc.ParentFile().Package() != "delayd.v1" {
			want := codes.Unauthenticated
			if name == "Check" || name == "List" {
				want = codes.OK
			}
			require.Equal(t, want, overGRPC(rpc, "", ""), name)
			continue
		}
		walked++
		audit, namesNoQueue := name == "ListAuditEvents", name == "ListQueues" || name == "ListRelays" || name == "GetCaller" || name == "GetTotals"
		reads := strings.HasPrefix(name, "Get") || strings.HasPrefix(name, "List") && !audit || name == "CheckTasks" || name == "CountTasks"
		writes := rpc.Parent().Name() == "TaskService" && !audit
		for _, c := range []struct {
			token, queue string
			allowed      bool
		}{
			{"secret-read", "order-1", reads},
			{"secret-work", "order-1", name == "LeaseTasks" || name == "AckTasks" || name == "GetCaller"},
			{"secret-write", "order-1", reads || writes},
			{"secret-nobulk", "order-1", reads || writes && rpc.Output().Name() != "Operation"},
			{"secret-admin", "order-1", true},
			{"secret-orders", "order-1", true},
			{"secret-orders", "mail-order-1", namesNoQueue},
			{"secret-orders", "Order-1", namesNoQueue},
			{"secret-orders", "-", namesNoQueue || name == "ListTasks" || name == "ListOperations" || audit},
		} {
			code := overGRPC(rpc, c.token, c.queue)
			assert.Equal(t, c.allowed, code != codes.PermissionDenied && code != codes.Unauthenticated, "%s %v: %s", name, c, code)
			assert.Equal(t, c.allowed, overREST(rpc, c.token, c.queue) != codes.PermissionDenied, "%s %v on REST", name, c)
		}
		for _, stranger := range []string{"", "secret-", "secret-admin2"} {
			assert.Equal(t, codes.Unauthenticated, overGRPC(rpc, stranger, "order-1"), name)
			assert.Equal(t, codes.Unauthenticated, overREST(rpc, stranger, "order-1"), name)
		}
	}
	require.Len(t, routes.HTTP.Rules, walked+len(delaydv1.ClockService_ServiceDesc.Methods)) // which only `delayd dev` serves
	require.NotContains(t, node.Logs(), "secret-")
}

func TestANodeWithTokens(t *testing.T) {
	t.Parallel()
	file := save(t, tokensFile)
	node := testenv.Delayd(t, "--admin-token", "secret-admin", "--tokens-file", file, "--no-dispatch")
	conn := dial(t, node, nil)
	admin, orders := []string{"Authorization", "Bearer secret-admin"}, []string{"Authorization", "Bearer secret-orders"}
	for _, queue := range []string{"mail", "order-1"} {
		must(t, node, "PUT", "/v1/queues/"+queue, `{"http": {"url": "`+node.URL+`"}}`, admin...)
		must(t, node, "POST", "/v1/queues/"+queue+"/tasks", `{"id": "private-id", "delay": "1h"}`, admin...)
		must(t, node, "POST", "/v1/queues/"+queue+"/tasks:bulkReplay", `{"filter": {}}`, admin...)
	}

	t.Run("lists show only the token's queues", func(t *testing.T) {
		for _, path := range []string{"/v1/queues", "/v1/queues?page_size=5", "/v1/queues/-/tasks", "/v1/queues/-/operations", "/v1/audit"} {
			require.Contains(t, must(t, node, "GET", path, "", admin...), `"mail"`)
			reply := must(t, node, "GET", path, "", orders...)
			require.Contains(t, reply, `"order-1"`)
			require.NotContains(t, reply, `"mail"`)
		}
	})
	t.Run("a batch cannot reach another queue", func(t *testing.T) {
		reply := must(t, node, "POST", "/v1/queues/order-1/tasks:batchSchedule", `{"tasks": [{"queue": "mail", "id": "2", "delay": "1h"}]}`, orders...)
		require.Contains(t, reply, "is not the batch's queue")
	})
	t.Run("the history names the token", func(t *testing.T) {
		require.Contains(t, must(t, node, "POST", "/v1/queues/order-1/tasks/private-id:cancel", "", orders...), `"orders"`)
	})
	t.Run("some pages need no token, under any name, and show no task", func(t *testing.T) {
		for _, path := range []string{"/healthz", "/readyz", "/metrics", "/openapi.json"} {
			require.NotContains(t, must(t, node, "GET", path, "", "Host", "delayd.example"), "private-id")
		}
	})
	t.Run("a stranger is refused before sending a body", func(t *testing.T) {
		raw, err := net.Dial("tcp", node.HTTPAddr)
		require.NoError(t, err)
		defer raw.Close()
		fmt.Fprint(raw, "POST /v1/queues/mail/tasks HTTP/1.1\r\nHost: localhost\r\nContent-Length: 4000000\r\n\r\n")
		response, err := http.ReadResponse(bufio.NewReader(raw), nil)
		require.NoError(t, err)
		require.Equal(t, http.StatusUnauthorized, response.StatusCode)

		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true}, delaydv1.TaskService_ScheduleTask_FullMethodName)
		require.NoError(t, err)
		refusal := status.Convert(stream.RecvMsg(&emptypb.Empty{}))
		require.Equal(t, codes.Unauthenticated, refusal.Code())
		require.Len(t, refusal.Details(), 1, "it has a reason, like any other refusal")
	})
	t.Run("strangers cannot keep many health checks open", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		check := func() codes.Code {
			_, err := healthpb.NewHealthClient(conn).Check(t.Context(), &healthpb.HealthCheckRequest{})
			return status.Code(err)
		}
		for open := 0; check() != codes.ResourceExhausted; open++ {
			require.Less(t, open, 200)
			_, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true}, healthpb.Health_Check_FullMethodName)
			require.NoError(t, err)
		}
		cancel()
		require.Eventually(t, func() bool { return check() == codes.OK }, patience, often)
	})
	t.Run("a token is revoked without a restart, on a connection that is open", func(t *testing.T) {
		require.NoError(t, os.WriteFile(file, []byte("tokens: []"), 0o600))
		require.Eventually(t, func() bool {
			_, err := delaydv1.NewQueueServiceClient(conn).ListQueues(as(t, "secret-orders"), &delaydv1.ListQueuesRequest{})
			return status.Code(err) == codes.Unauthenticated
		}, patience, often)
	})
}

func TestAWrongSettingStopsTheStartAndNamesTheMend(t *testing.T) {
	t.Parallel()
	program, notPEM := testenv.Build(t, "./cmd/delayd"), save(t, "text")
	for setting, want := range map[string]string{
		"DELAYD_ADMIN_TOKEN=":            "--admin-token: is set but empty",
		"DELAYD_TOKENS_FILE=" + notPEM:   "--tokens-file: line 1:",
		"DELAYD_TLS_CLIENT_CA=" + notPEM: "TLS needs both",
		"DELAYD_TARGET_CA=" + notPEM:     "holds no certificate",
		"DELAYD_TARGET_CERT=" + notPEM:   "--target-cert and --target-key: TLS needs both",
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		cmd := exec.CommandContext(ctx, program, "serve", "--http-addr=127.0.0.1:0", "--grpc-addr=127.0.0.1:0")
		cmd.Dir, cmd.Env = t.TempDir(), []string{setting, "GORACE=atexit_sleep_ms=0"}
		output, err := cmd.CombinedOutput()
		cancel()
		require.Error(t, err)
		require.Contains(t, string(output), want)
	}
}
