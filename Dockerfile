FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN make build

# Not a bare image: the agent's commands need a shell and everyday tools, and many MCP servers need npx.
FROM debian:stable-slim
# Further Debian packages, such as chromium for a browser.
ARG PACKAGES
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates curl git openssh-client procps python3 python3-pip python3-venv nodejs npm $PACKAGES \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --system --uid 10001 --create-home pulsegate \
 && install -d -o pulsegate -m 700 /var/lib/pulsegate /var/lib/pulsegate/workspaces
COPY --from=build /src/bin/gateway /usr/local/bin/gateway
# These put the data in /var/lib/pulsegate and the optional config at /etc/pulsegate/gateway.yaml.
ENV XDG_DATA_HOME=/var/lib XDG_CONFIG_HOME=/etc
USER pulsegate
VOLUME /var/lib/pulsegate
EXPOSE 8765
ENTRYPOINT ["gateway"]
CMD ["serve", "--listen", "0.0.0.0:8765"]
