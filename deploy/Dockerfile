# From the top of the checkout: docker build -f deploy/Dockerfile -t delayd .
FROM --platform=$BUILDPLATFORM golang:1.26-trixie AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w ${VERSION:+-X main.version=$VERSION}" -o /delayd ./cmd/delayd
# Go's own copy of the time zone rules is only as new as its release. This step follows the sources, so that a new version fetches them again.
RUN apt-get update && apt-get install -y --no-install-recommends tzdata tzdata-legacy
# SQLite writes large sorts and statement journals to a temporary directory.
RUN mkdir -p /image/tmp && chmod 1777 /image/tmp

FROM scratch
COPY --from=build /image/ /
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /usr/share/zoneinfo /usr/share/zoneinfo
COPY --from=build /delayd /delayd
USER 65532:65532
# delayd refuses an empty store, so that tasks never go to a file that dies with the container.
# On these addresses it also refuses to start without a token.
ENV DELAYD_STORE="" DELAYD_HTTP_ADDR=:7080 DELAYD_GRPC_ADDR=:7070 DELAYD_LOG_FORMAT=json
EXPOSE 7080 7070
ENTRYPOINT ["/delayd"]
CMD ["serve"]
