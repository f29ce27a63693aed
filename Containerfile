# scripts/build-dist && buildah build -t localhost/ringtune:0.1.0 .
# Any base with glibc 2.28 or later will do. ringtune needs nothing else from it.
ARG BASE=debian:12-slim
FROM ${BASE}

LABEL org.opencontainers.image.title=ringtune \
      org.opencontainers.image.licenses=Apache-2.0

COPY target/dist/ringtune target/dist/ringtune-job /usr/local/bin/
COPY target/dist/libnccl-tuner-ringtune.so /usr/local/lib/libnccl-tuner-ringtune.so
COPY LICENSE /usr/share/doc/ringtune/LICENSE

USER 65532:65532
ENTRYPOINT ["/usr/local/bin/ringtune"]
