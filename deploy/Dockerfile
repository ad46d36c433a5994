# From the repository's root: docker build -f deploy/Dockerfile -t lakefeed .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION=0.0.0
RUN CGO_ENABLED=0 GOOS="$TARGETOS" GOARCH="$TARGETARCH" \
      go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /out/usr/bin/lakefeed ./cmd/lakefeed \
    && install -D -m 644 /etc/ssl/certs/ca-certificates.crt /out/etc/ssl/certs/ca-certificates.crt \
    && install -d -m 1777 /out/tmp \
    && install -d -o 65532 -g 65532 /out/var/lib/lakefeed

FROM scratch
COPY --from=build /out/ /
USER 65532:65532
WORKDIR /var/lib/lakefeed
ENTRYPOINT ["/usr/bin/lakefeed"]
CMD ["stream", "-c", "/etc/lakefeed/lakefeed.yaml"]
