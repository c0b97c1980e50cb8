# An image that runs "bide proxy". Each flag has a variable, such as BIDE_UPSTREAM.
#
#   docker build -t bide .
#   docker run -p 127.0.0.1:8080:8080 -e BIDE_UPSTREAM=https://registry.example.com bide
#
# If the upstream's URL has a login, add: -e BIDE_CLIENT_TOKEN=SECRET, or -e BIDE_OPEN=true
# To keep the cache, add: -v bide:/var/cache/bide -e BIDE_CACHE_DIR=/var/cache/bide
# To let requests in flight finish, add: --stop-timeout 310

FROM docker.io/library/golang:1.26 AS build
WORKDIR /src
COPY . .
# What "bide --version" prints. Without --build-arg, it is the checkout's tag or commit.
ARG VERSION
RUN version=${VERSION:-$(git describe --tags --match 'v[0-9]*' --always || true)} \
	&& CGO_ENABLED=0 go build -trimpath -ldflags="-s -w -X main.release=$version" -o /out/usr/bin/bide ./cmd/bide \
	&& install -D -m 644 /etc/ssl/certs/ca-certificates.crt /out/etc/ssl/certs/ca-certificates.crt \
	&& install -d -m 1777 /out/tmp \
	&& install -d -o 65532 -g 65532 /out/var/cache/bide

FROM scratch
COPY --from=build /out/ /
USER 65532:65532
# One process has nobody to share a folder of limits with, and the image has no home for one.
ENV BIDE_LISTEN=:8080 BIDE_STORE=""
EXPOSE 8080
ENTRYPOINT ["/usr/bin/bide"]
CMD ["proxy"]
