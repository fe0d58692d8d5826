package tracing

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"golang.org/x/time/rate"
)

// lastExport is how long a stopping node waits for the collector.
const lastExport = 3 * time.Second

// Export sends spans where OpenTelemetry's standard variables say, until stop
// is called. With no endpoint among them it does nothing. The variables are often set for a
// whole cluster, so one that makes no sense here is only a warning.
func Export(ctx context.Context, version string, log *slog.Logger) (stop func()) {
	if setting("ENDPOINT") == "" || variable("OTEL_SDK_DISABLED") == "true" || variable("OTEL_TRACES_EXPORTER") == "none" {
		return func() {}
	}
	otel.SetLogger(logr.FromSlogHandler(log.Handler())) // for the variables that the SDK passes over
	complain := &rate.Sometimes{Interval: time.Minute}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		complain.Do(func() { log.Warn("tracing is failing", "error", err) })
	}))
	exporter, err := newExporter(ctx, log)
	if err != nil {
		log.Warn("spans will not be exported", "error", err)
		return func() {}
	}
	about, err := resource.New(ctx, resource.WithTelemetrySDK(),
		resource.WithAttributes(attribute.String("service.name", "delayd"), attribute.String("service.version", version)),
		resource.WithFromEnv()) // last, so that it wins
	if err != nil {
		log.Warn("part of OTEL_RESOURCE_ATTRIBUTES is ignored", "error", err)
	}
	// The batcher's queue is bounded: with the collector down, it drops spans and delays nothing.
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(about))
	otel.SetTracerProvider(provider)
	return func() {
		ctx, cancel := context.WithTimeout(context.Background(), lastExport)
		defer cancel()
		if err := provider.Shutdown(ctx); err != nil {
			log.Warn("the last spans were not exported", "error", err)
		}
	}
}

func newExporter(ctx context.Context, log *slog.Logger) (sdktrace.SpanExporter, error) {
	// The exporters would read a bare host:port as some other address, and say nothing.
	if endpoint, err := url.Parse(setting("ENDPOINT")); err != nil || endpoint.Host == "" && endpoint.Scheme != "unix" {
		return nil, errors.New("OTEL_EXPORTER_OTLP_ENDPOINT: must be a URL, as in http://collector:4318")
	}
	switch protocol := setting("PROTOCOL"); protocol {
	case "", "http/protobuf", "http/json":
		return otlptracehttp.New(ctx)
	case "grpc":
		return otlptracegrpc.New(ctx)
	default:
		log.Warn("OTEL_EXPORTER_OTLP_PROTOCOL is not http/protobuf, http/json or grpc; using http/protobuf", "value", protocol)
		return otlptracehttp.New(ctx)
	}
}

// setting reads an OTLP variable. The one for traces wins over the general one.
func setting(name string) string {
	return cmp.Or(variable("OTEL_EXPORTER_OTLP_TRACES_"+name), variable("OTEL_EXPORTER_OTLP_"+name))
}

func variable(name string) string { return strings.ToLower(strings.TrimSpace(os.Getenv(name))) }
