FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
ARG VERSION=dev
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath \
    -ldflags "-s -w -X knockon.dev/knockon/internal/cli.version=$VERSION" -o /knockon .

# Knockon talks only to the API server, whose CA comes with the ServiceAccount, and writes no files.
FROM scratch
COPY --from=build /knockon /knockon
COPY LICENSE /LICENSE
# A number, so that runAsNonRoot can be checked. Any other UID works too.
USER 65532:65532
ENTRYPOINT ["/knockon"]
