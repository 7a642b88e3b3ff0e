# An image with Box, and with the programs that most agents' commands need. docs/containers.md shows
# its use.
#   docker build -f Containerfile -t box .
#   docker build -f Containerfile -t box-claude --build-arg AGENTS=@anthropic-ai/claude-code .

# Node 22 on Debian 12. Without AGENTS, debian:12 will do.
ARG BASE=node:22-bookworm-slim

FROM ${BASE} AS build
COPY . /source
RUN /source/dev package

FROM ${BASE}
RUN --mount=type=bind,from=build,source=/source/build,target=/build \
    apt-get update && \
    apt-get install -y --no-install-recommends /build/box_*.deb ca-certificates curl git python3 && \
    rm -rf /var/lib/apt/lists/*

# The npm packages of the agents to install.
ARG AGENTS=""
RUN if [ -n "$AGENTS" ]; then npm install --global $AGENTS && npm cache clean --force; fi

# Any other user can run the image too, so the home is open to all, as /tmp is.
RUN if ! getent passwd 1000; then useradd --uid 1000 --home-dir /home/box box; fi && \
    install -d -m 1777 /home/box && mkdir /project
ENV HOME=/home/box
# Kubernetes can tell that a user is not root only by its number.
USER 1000:1000
WORKDIR /project
ENTRYPOINT ["box"]
CMD ["doctor"]
